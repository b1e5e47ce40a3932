"""Finds the failed verdicts that the user of a stored model must know of."""

from pathlib import Path
from typing import Any

from cganuc_tf.folders import read_json_object
from cganuc_tf.model_manifest import MANIFEST_NAME

_RUNS_PATH = Path(".cganuc", "runs")


def find_verdict_warnings(model_directory: Path) -> list[str]:
    """Returns a message if the model failed its verdict, and one if the latest run beside it was rejected."""
    run_directory, messages = model_directory.parent, []
    verdict = read_json_object(model_directory / MANIFEST_NAME).get("verdict")
    run_id = None
    if model_directory.name == "model":
        verdict = verdict or _read_verdict(run_directory)  # Formats 1 to 4 do not store it in the model.
        run_id = read_json_object(run_directory / "run.json").get("id")
    if _is_failed(verdict):
        messages.append(f"This model failed its verdict, so do not rely on its predictions.{_format_reasons(verdict)}")
    # A copy that followed symbolic links has its model beside .cganuc, not inside it.
    is_inside = run_directory.parent.match(str(_RUNS_PATH))
    runs_directory = run_directory.parent if is_inside else run_directory / _RUNS_PATH
    latest_id = max((int(path.name) for path in runs_directory.glob("*") if path.name.isdecimal()), default=0)
    if isinstance(run_id, int) and latest_id > run_id:
        latest_directory = runs_directory / str(latest_id)
        if _is_failed(verdict := _read_verdict(latest_directory)):
            messages.append(
                f"The latest run ({latest_id}) failed its verdict and was rejected, so the older model of run "
                f"{run_id} is answering.{_format_reasons(verdict)} See {latest_directory}."
            )
    return messages


def _read_verdict(run_directory: Path) -> Any:
    return read_json_object(run_directory / "metrics.json").get("verdict")


def _is_failed(verdict: Any) -> bool:
    return isinstance(verdict, dict) and verdict.get("passed") is False


def _format_reasons(verdict: Any) -> str:
    return "".join(f" {reason}" for reason in verdict.get("reasons", []))
