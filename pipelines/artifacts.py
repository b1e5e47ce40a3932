"""The cache: a step's outputs, stored whole under a key made of all that they depend on."""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cganuc_tf.components.spec import Source
from cganuc_tf.errors import UserError
from cganuc_tf.pipelines.digests import component_digest, content_digest, text_digest
from cganuc_tf.pipelines.graph import Step
from cganuc_tf.pipelines.parameters import to_exact_text
from cganuc_tf.pipelines.workspace import Workspace, remove
from cganuc_tf.training.checkpoints import checkpointing

MANIFEST = "digests.json"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stored:
    """A source or a step's output as it is on disk.

    Attributes:
        path: The file or folder.
        digest: Of its content.
        origin: What else tells it apart: the key of the step that wrote it, or a source's extension.
    """

    path: Path
    digest: str
    origin: str


def read_source(source: Source) -> Stored:
    """Takes the digest of a user's file or folder."""
    path = source.path
    try:
        if not (path.is_file() or path.is_dir()):
            raise UserError(f"There is no file or folder at {path}. Check the path.")
        return Stored(path, content_digest(path), origin=path.suffix)
    except OSError as error:
        raise UserError(f"Cannot read {error.filename or path}: {error.strerror}.") from error


def step_key(step: Step, inputs: Mapping[str, Stored], package_digest: str) -> str:
    """Returns a name that changes whenever the step's code, parameters or inputs do."""
    identities = {name: (stored.origin, stored.digest) for name, stored in inputs.items()}
    code = (package_digest, component_digest(step.component))
    return text_digest(code, to_exact_text(step.parameters), identities)[:32]


def find_outputs(workspace: Workspace, step: Step, key: str) -> dict[str, Stored] | None:
    """Returns the step's cached outputs, or None if they are absent or damaged."""
    folder = workspace.artifacts / key
    if not folder.exists():
        return None
    with suppress(OSError, ValueError):
        digests = _output_digests(step, folder)
        if digests == json.loads((folder / MANIFEST).read_text(encoding="utf-8")):
            return _as_stored(step, folder, digests)
    logger.warning("%s: its cached outputs are damaged and will be rebuilt", step.name)
    return None


def build_outputs(workspace: Workspace, step: Step, key: str, inputs: Mapping[str, Stored]) -> dict[str, Stored]:
    """Runs the step's component, from its checkpoints if any, and caches what it writes, whole or not at all."""
    with workspace.building(workspace.artifacts / key) as folder:
        with checkpointing(workspace.checkpoints / key):
            call_component(step, inputs, folder)
        _check_unchanged(step, inputs, workspace.checkpoints / key)
        digests = _output_digests(step, folder)
        (folder / MANIFEST).write_text(json.dumps(digests), encoding="utf-8")
    remove(workspace.checkpoints / key)
    return _as_stored(step, workspace.artifacts / key, digests)


def call_component(step: Step, inputs: Mapping[str, Stored], folder: Path) -> None:
    """Calls the step's component, with a new folder inside `folder` for each of its outputs."""
    outputs = {name: folder / name for name in step.component.outputs}
    for path in outputs.values():
        path.mkdir()
    paths = {name: stored.path for name, stored in inputs.items()} | outputs
    step.component(**step.component.artifacts(paths), **step.parameters)


def _check_unchanged(step: Step, inputs: Mapping[str, Stored], checkpoints: Path) -> None:
    # Otherwise outputs made from the new content would be cached under the old content's key.
    for name, stored in inputs.items():
        if not stored.path.exists() or content_digest(stored.path) != stored.digest:
            remove(checkpoints)
            raise UserError(
                f"{stored.path} changed while step '{step.name}' was reading it as '{name}'. "
                "Run again once nothing writes to it."
            )


def _output_digests(step: Step, folder: Path) -> dict[str, str]:
    return {name: content_digest(folder / name) for name in step.component.outputs}


def _as_stored(step: Step, folder: Path, digests: Mapping[str, str]) -> dict[str, Stored]:
    return {
        name: Stored(folder / name, digests[name], origin="" if kind.known_by_content else folder.name)
        for name, kind in step.component.outputs.items()
    }
