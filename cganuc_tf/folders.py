"""Files and directories that appear whole and never replace a user's files, and the JSON files in them."""

import json
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cganuc_tf.errors import UserError, translate_resource_errors


@contextmanager
def replacing_folder(path: Path, marker: str, own_names: Collection[str]) -> Iterator[Path]:
    """Gives an empty folder that takes the place of `path` once the block has finished.

    Args:
        path: Absent, empty, or an earlier folder of the same kind.
        marker: The JSON file, with a `format_version`, that identifies such a directory.
        own_names: All else that it may hold.
    """
    with translate_resource_errors(f"{path} was not written."):
        if path.is_symlink() or path.is_file() or not _is_replaceable(path, marker, own_names):
            raise UserError(f"{path} is in the way: it holds something that saving would lose. Choose a new folder.")
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=f".{path.name}-", dir=path.parent))
        new, old = staging / "new", staging / "old"
        try:
            new.mkdir()
            yield new
            if path.exists():
                path.rename(old)
            new.rename(path)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)
            shutil.rmtree(staging)


def _is_replaceable(directory: Path, marker: str, own_names: Collection[str]) -> bool:
    if not directory.is_dir() or not (names := {path.name for path in directory.iterdir()}):
        return True
    return (
        names <= {marker, *own_names}
        and "format_version" in read_json_object(directory / marker)
        # The only nested files that we write are a SavedModel's variables/variables.*.
        and all(path.match("variables/variables.*") for path in directory.glob("*/*"))
    )


@contextmanager
def replace_file(path: Path) -> Iterator[Path]:
    """Yields a temporary path with the same name, whose file replaces `path` once the block has finished."""
    resolved_path = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=resolved_path.parent) as staging:
        temporary_path = Path(staging, path.name)
        yield temporary_path
        if resolved_path.exists():
            shutil.copymode(resolved_path, temporary_path)
        temporary_path.replace(resolved_path)


def write_json(path: Path, values: Any) -> None:
    path.write_text(json.dumps(values, indent=1, allow_nan=False, default=asdict) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def read_json_object(path: Path) -> dict[str, Any]:
    """Returns the JSON object in a file that may be absent or another program's; else an empty dictionary."""
    with suppress(OSError, ValueError):
        if isinstance(values := read_json(path), dict):
            return values
    return {}
