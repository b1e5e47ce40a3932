"""What a finished run delivers, wherever it ran: its published files and its verdict."""

import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cganuc_tf.errors import UserError
from cganuc_tf.folders import read_json_object
from cganuc_tf.model_manifest import record_verdict


def check_written(path: Path, step: str, name: object = None) -> Path:
    """Returns a path inside one of the step's outputs, unless the step left nothing there. `name` shows it."""
    if not path.exists():
        raise UserError(f"Step '{step}' did not write {name or path.name}, which the pipeline delivers.")
    return path


def copy_published(files: Mapping[str, Path], folder: Path) -> None:
    """Copies each file or folder to its published path, and records the verdict in the published model."""
    for path, original in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if original.is_dir() else shutil.copy)(original, folder / path)
    if verdict := read_json_object(folder / "metrics.json").get("verdict"):
        record_verdict(folder / "model", verdict)


def read_metrics(path: Path, step: str) -> dict[str, Any]:
    """Reads the file that holds a run's verdict."""
    check_written(path, step)
    with suppress(ValueError, LookupError, TypeError, IsADirectoryError):
        metrics = json.loads(path.read_text(encoding="utf-8"))
        if isinstance(metrics["verdict"]["passed"], bool):
            return metrics
    expected = '{"verdict": {"passed": true or false, "reasons": [...]}}'
    raise UserError(f"Step '{step}' wrote no verdict in {path.name}. It must hold {expected}.")
