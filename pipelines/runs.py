"""Questions about past runs, and freeing their space."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cganuc_tf.errors import UserError
from cganuc_tf.pipelines.digests import content_digest, files_in
from cganuc_tf.pipelines.lineage import RunRecord, load_runs
from cganuc_tf.pipelines.workspace import PRIVATE_FOLDER, Workspace, remove

RUNS_TO_KEEP = 3


def list_runs(out: Path) -> list[RunRecord]:
    """Returns the runs made in an output folder, oldest first."""
    workspace = Workspace(out)
    runs = list(load_runs(workspace.database).values())
    if not runs:
        raise UserError(f"There are no runs in {out}. Pass the --out that `cganuc run` was given.")
    if runs[-1].status == "running" and not workspace.is_busy():
        runs[-1].stop("interrupted")
    return runs


def trace_run(out: Path, reference: int | str | Path | None = None) -> RunRecord:
    """Finds a run, and with it the data and settings behind its model.

    Args:
        out: The output folder in which to look up a run id or a copy.
        reference: A run id; an output folder, for its current run; something that a run published, such
            as its model/; or an unchanged copy of that. By default, `out`.
    """
    if isinstance(reference, int) or (isinstance(reference, str) and reference.isdecimal()):
        return _run_by_id(out, int(reference))
    path = Path(reference or out).resolve()
    if reference is None or (path / PRIVATE_FOLDER).is_dir():
        if (current := Workspace(path).current_run()) is None:
            raise UserError(f"No run has finished in {path}. Name another --out, or a run id.")
        return _run_by_id(path, current)
    if not path.exists():
        raise UserError(f"{reference} is neither a run id nor a path. See `cganuc runs list`.")
    for folder in (path, *path.parents):
        if folder.parent.parts[-2:] == (PRIVATE_FOLDER, "runs") and folder.name.isdecimal():
            return _run_by_id(folder.parents[2], int(folder.name))
    digest = content_digest(path)
    for run in reversed(list_runs(out)):
        if digest in run.published.values():
            return run
    raise UserError(f"No run in {out} published {reference} as it is now. Pass the --out that it came from.")


def compare_runs(first: RunRecord, second: RunRecord) -> dict[str, tuple[Any, Any]]:
    """Returns both values of every setting, source, parameter and metric that differs; None if absent."""
    left, right = describe_run(first), describe_run(second)
    pairs = {name: (left.get(name), right.get(name)) for name in left | right}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def describe_run(run: RunRecord) -> dict[str, Any]:
    """Returns a run's data, settings, parameters and scores under dotted names."""
    facts = {
        "pipeline": run.pipeline,
        "status": run.status,
        "error": run.error,
        "data": run.sources,
        "settings": run.settings,
        "steps": {step.name: step.parameters for step in run.steps},
        "metrics": {part: run.metrics[part] for part in ("verdict", "models") if part in run.metrics},
    }
    return {name: value for section in facts.items() for name, value in _flatten(*section)}


def clean_runs(out: Path, keep: int = RUNS_TO_KEEP) -> tuple[list[int], int]:
    """Deletes the outputs, artifacts and checkpoints that only old runs use. Their history stays.

    Args:
        out: The output folder.
        keep: How many of the latest runs to keep. The current run is kept as well.

    Returns:
        The ids of the runs whose outputs were deleted, and the bytes freed.
    """
    list_runs(out)  # Refuses a folder without runs, before the lock creates anything in it.
    workspace = Workspace(out)
    with workspace.locked():
        runs, current = list_runs(out), workspace.current_run()
        kept = runs[::-1][:keep] + [run for run in runs if run.id == current]
        old_runs = sorted(set(workspace.stored_runs()) - {current, *(run.id for run in kept)})
        keys = {step.key for run in kept for step in run.steps}
        cached = [*workspace.artifacts.glob("*/"), *workspace.checkpoints.glob("*/")]
        unused = [folder for folder in cached if folder.name not in keys]
        freed = 0
        for folder in [*map(workspace.run_folder, old_runs), *unused]:
            freed += sum(file.stat().st_size for file in files_in(folder))
            remove(folder)
    return old_runs, freed


def _run_by_id(out: Path, run_id: int) -> RunRecord:
    for run in list_runs(out):
        if run.id == run_id:
            return run
    raise UserError(f"There is no run {run_id} in {out}. See `cganuc runs list`.")


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flatten(f"{name}.{key}", item)
    elif value is not None:
        yield name, value
