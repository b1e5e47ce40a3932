"""A model directory's `model.json`, with the checksums that tie its files together. Imports no TensorFlow."""

import hashlib
import json
from pathlib import Path
from typing import Any

from cganuc_tf.errors import UserError
from cganuc_tf.folders import read_json_object, write_json

MANIFEST_NAME = "model.json"
FIRST_FORMAT_WITH_CHECKSUMS = 5


def find_model_directory(path: Path) -> Path:
    """Returns the model directory at or in `path`, resolved because a run may switch its link at any time."""
    for directory in (path, path / "model"):
        if (directory / MANIFEST_NAME).is_file():
            return directory.resolve()
    raise UserError(f"{path} holds no model. Give a run's --out, its model/, or a directory made by save().")


def write_manifest(directory: Path, manifest: dict[str, Any]) -> None:
    """Writes `manifest` with the SHA-256 of each file in `directory`, and of its own values."""
    names = sorted({MANIFEST_NAME, *(path.name for path in directory.iterdir())})
    checksums = {name: _compute_checksum(directory, name, manifest) for name in names}
    write_json(directory / MANIFEST_NAME, manifest | {"checksums": checksums})


def verify_checksums(directory: Path, manifest: dict[str, Any]) -> None:
    """Raises a ValueError that names the files of `directory` that differ from those that were saved."""
    checksums = manifest["checksums"]
    if names := [name for name in checksums if _compute_checksum(directory, name, manifest) != checksums[name]]:
        raise ValueError(f"the checksum in {MANIFEST_NAME} does not match {', '.join(names)}")


def record_verdict(directory: Path, verdict: dict[str, Any]) -> None:
    """Stores a run's verdict in its model, so that a copy of the model directory keeps it."""
    manifest = read_json_object(directory / MANIFEST_NAME)
    if "checksums" in manifest:  # A user's pipeline may publish no model, or another kind.
        write_manifest(directory, manifest | {"verdict": verdict})


def _compute_checksum(directory: Path, name: str, manifest: dict[str, Any]) -> str:
    if name == MANIFEST_NAME:
        values = {key: value for key, value in manifest.items() if key != "checksums"}
        return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
    with (directory / Path(name).name).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
