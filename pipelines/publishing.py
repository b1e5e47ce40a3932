"""Putting a run's outputs where the user looks for them, all at once.

OUT/name links to .cganuc/current/name and `current` links to runs/ID, so one rename switches every name.
"""

import errno
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cganuc_tf.errors import UserError
from cganuc_tf.pipelines.delivery import copy_published
from cganuc_tf.pipelines.digests import content_digest
from cganuc_tf.pipelines.graph import RUN_RECORD
from cganuc_tf.pipelines.workspace import CURRENT, Workspace, is_published_link


def check_publishable(workspace: Workspace, paths: Iterable[str]) -> None:
    """Raises a UserError if publishing these paths would replace a user's file, or cannot work here."""
    for name in sorted({RUN_RECORD, *(path.split("/")[0] for path in paths)}):
        path = workspace.out / name
        if os.path.lexists(path) and not is_published_link(path):
            raise UserError(
                f"{path} is not a file that cganuc wrote, so it will not be replaced. "
                "Move or delete it, or choose another --out."
            )
    try:
        workspace.scratch_path("probe").symlink_to(CURRENT)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise UserError(
            f"Cannot make symbolic links in {workspace.out}: {error.strerror}. Choose another --out."
        ) from error


def write_run_folder(
    workspace: Workspace, run_id: int, files: Mapping[str, Path], record: Mapping[str, Any]
) -> dict[str, str]:
    """Copies a run's outputs into its own folder, and returns the digest of each top-level entry.

    They are copies, not links, so that editing a published file cannot reach the cache.
    """
    with workspace.building(workspace.run_folder(run_id)) as folder:
        copy_published(files, folder)
        (folder / RUN_RECORD).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        return {entry.name: content_digest(entry) for entry in sorted(folder.iterdir())}


def switch_to(workspace: Workspace, run_id: int) -> None:
    """Makes a run the published one. Whatever can fail happens before the rename that does it."""
    folder = workspace.run_folder(run_id)
    try:
        _add_links(workspace, folder)
        pointer = workspace.scratch_path("pointer")
        pointer.symlink_to(folder.relative_to(workspace.private))
        pointer.replace(workspace.current)
    finally:
        _drop_dangling_links(workspace)


def repair_links(workspace: Workspace) -> None:
    """Makes the output folder show the current run again after a kill, a deletion or a copy."""
    if (run_id := workspace.current_run()) is not None:
        # A copy that followed links holds real files, still ours while they equal the current run's.
        for original in workspace.current.iterdir():
            copy = workspace.out / original.name
            if copy.exists() and not copy.is_symlink() and content_digest(copy) == content_digest(original):
                copy.rename(workspace.scratch_path("copy"))
        if not workspace.current.is_symlink():
            folder = workspace.run_folder(run_id)
            workspace.current.rename(workspace.scratch_path("copy") if folder.exists() else folder)
            switch_to(workspace, run_id)
        _add_links(workspace, workspace.current)
    _drop_dangling_links(workspace)


def _add_links(workspace: Workspace, run_folder: Path) -> None:
    for entry in run_folder.iterdir():
        link = workspace.out / entry.name
        if not os.path.lexists(link):
            link.symlink_to(CURRENT / entry.name)


def _drop_dangling_links(workspace: Workspace) -> None:
    for path in workspace.out.iterdir():
        if is_published_link(path) and not path.exists():
            path.unlink()
