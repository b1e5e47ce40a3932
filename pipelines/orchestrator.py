"""Runs a pipeline on this machine: check it, run or reuse each step, then publish."""

import logging
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cganuc_tf.components.spec import Source
from cganuc_tf.errors import UserError, translate_resource_errors
from cganuc_tf.pipelines.artifacts import Stored, build_outputs, find_outputs, read_source, step_key
from cganuc_tf.pipelines.cluster import Cluster
from cganuc_tf.pipelines.delivery import check_written, read_metrics
from cganuc_tf.pipelines.digests import package_digest
from cganuc_tf.pipelines.graph import Pipeline, Step, StepOutput, check_pipeline, in_dependency_order
from cganuc_tf.pipelines.lineage import RunRecord, StepRecord, load_runs, now, save_run
from cganuc_tf.pipelines.parameters import to_plain
from cganuc_tf.pipelines.publishing import check_publishable, repair_links, switch_to, write_run_folder
from cganuc_tf.pipelines.workspace import Workspace, remove

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunResult:
    """What a finished run delivered.

    Attributes:
        run_id: Its number in `cganuc runs`.
        folder: Where its outputs are: the output folder, unless they were kept apart.
        passed: Its verdict.
        reasons: The verdict's reasons.
        kept_apart: Whether it failed its verdict and left an earlier run that passed in place.
        steps: By name, in the order run; see `reused` and `seconds`.
    """

    run_id: int
    folder: Path
    passed: bool
    reasons: list[str]
    kept_apart: bool
    steps: dict[str, StepRecord]


def run_pipeline(
    pipeline: Pipeline, out: str | Path, record: Mapping[str, Any] | None = None, cluster: Cluster | None = None
) -> RunResult:
    """Runs a pipeline, reusing the steps that are unchanged, and publishes its outputs.

    Args:
        pipeline: What to run.
        out: The output folder. If another run is using it, this one waits.
        record: The settings used, for the lineage and run.json. They do not affect reuse.
        cluster: The devices to train on, if this process is their chief.

    Raises:
        UserError: The pipeline is faulty, a source is unreadable, a file of the user's is in the way,
            or the disk or the memory is full. A component's other exceptions pass through.
    """
    with cluster.leading() if cluster else nullcontext():
        return _run(pipeline, out, record, cluster)


def _run(pipeline: Pipeline, out: str | Path, record: Mapping[str, Any] | None, cluster: Cluster | None) -> RunResult:
    check_pipeline(pipeline)
    steps = in_dependency_order(pipeline.steps)
    sources = {f"{step.name}.{name}": source for step in steps for name, source in _sources(step).items()}
    stored: dict[Source | StepOutput, Stored] = {feed: read_source(feed) for feed in set(sources.values())}
    code = package_digest()
    workspace = Workspace(out)

    with _explaining_disk_errors(workspace), workspace.locked():
        history = _recover(workspace)
        check_publishable(workspace, pipeline.publish)
        run = RunRecord(
            id=max([0, *history, *workspace.stored_runs()]) + 1,
            pipeline=pipeline.name,
            settings=to_plain(dict(record or {})),
            sources={
                name: {"path": str(source.path.absolute()), "digest": stored[source].digest}
                for name, source in sources.items()
            },
        )
        with _recording_failure(workspace, run):
            for step in steps:
                inputs = {name: stored[feed] for name, feed in step.inputs.items()}
                outputs = _run_step(workspace, run, step, inputs, code, cluster)
                stored.update({step.output(name): output for name, output in outputs.items()})
            _finish(workspace, run, pipeline, stored)
            kept_apart = run.status == "rejected" and _holds_passed_run(workspace, history)
            if not kept_apart:
                check_publishable(workspace, pipeline.publish)  # A file may have appeared during training.
                switch_to(workspace, run.id)

    return RunResult(
        run_id=run.id,
        folder=Path(out) / (workspace.run_folder(run.id).relative_to(workspace.out) if kept_apart else ""),
        passed=run.status == "passed",
        reasons=run.metrics.get("verdict", {}).get("reasons", []),
        kept_apart=kept_apart,
        steps={step.name: step for step in run.steps},
    )


def _run_step(
    workspace: Workspace, run: RunRecord, step: Step, inputs: Mapping[str, Stored], code: str, cluster: Cluster | None
) -> dict[str, Stored]:
    start = time.perf_counter()
    key = step_key(step, inputs, code)
    feeds = {name: {"from": repr(feed), "digest": inputs[name].digest} for name, feed in step.inputs.items()}
    record = StepRecord(step.name, step.component.name, key, to_plain(step.parameters), feeds)
    run.steps.append(record)
    if outputs := find_outputs(workspace, step, key):
        logger.info("%s: reused", step.name)
        record.status = "reused"
    else:
        logger.info("%s: started", step.name)
        save_run(workspace.database, run)
        with cluster.leading_step(workspace, step, key, inputs) if cluster else nullcontext():
            outputs = build_outputs(workspace, step, key, inputs)
        logger.info("%s: finished in %.1f s", step.name, time.perf_counter() - start)
        record.status = "ran"
    record.seconds = round(time.perf_counter() - start, 3)
    record.outputs = {name: output.digest for name, output in outputs.items()}
    return outputs


def _finish(
    workspace: Workspace, run: RunRecord, pipeline: Pipeline, stored: Mapping[Source | StepOutput, Stored]
) -> None:
    """Reads the verdict, writes the run's folder and records both, ready for the switch."""

    def locate(output: StepOutput) -> Path:
        path = stored[output.step.output(output.name)].path / output.inner_path
        return check_written(path, output.step.name, output)

    passed = True
    if pipeline.verdict is not None:
        run.metrics = read_metrics(locate(pipeline.verdict), pipeline.verdict.step.name)
        passed = run.metrics["verdict"]["passed"]
    run.status, run.finished = "passed" if passed else "rejected", now()
    files = {path: locate(output) for path, output in pipeline.publish.items()}
    summary = {key: value for key, value in asdict(run).items() if key not in ("metrics", "published", "error")}
    run.published = write_run_folder(workspace, run.id, files, summary)
    save_run(workspace.database, run)


def _sources(step: Step) -> dict[str, Source]:
    return {name: feed for name, feed in step.inputs.items() if isinstance(feed, Source)}


def _holds_passed_run(workspace: Workspace, history: Mapping[int, RunRecord]) -> bool:
    current = workspace.current_run()
    # A run that the history has lost gets the benefit of the doubt.
    return current is not None and (current not in history or history[current].status == "passed")


def _recover(workspace: Workspace) -> dict[int, RunRecord]:
    """Tidies up after killed runs, and returns the history. With the lock held, no run is alive."""
    repair_links(workspace)
    history = load_runs(workspace.database)
    for run in history.values():
        if run.status == "running":
            run.stop("interrupted")
            _abandon(workspace, run)
    return history


def _abandon(workspace: Workspace, run: RunRecord) -> None:
    remove(workspace.run_folder(run.id))
    save_run(workspace.database, run)


@contextmanager
def _recording_failure(workspace: Workspace, run: RunRecord) -> Iterator[None]:
    save_run(workspace.database, run)
    try:
        yield
    except BaseException as error:
        # Ctrl-C just after the switch is too late to undo the run.
        if workspace.current_run() != run.id:
            run.stop("failed" if isinstance(error, Exception) else "interrupted")
            run.finished, run.error = now(), repr(error)
            # If even this cannot be written, the next run marks this one as interrupted.
            with suppress(OSError, sqlite3.Error):
                _abandon(workspace, run)
        raise


@contextmanager
def _explaining_disk_errors(workspace: Workspace) -> Iterator[None]:
    suffix = f"The outputs already in {workspace.out} are intact, and the next run reuses the finished steps."
    try:
        with translate_resource_errors(suffix=suffix):
            yield
    except OSError as error:
        if not os.access(workspace.private, os.W_OK):
            raise UserError(f"Cannot write in {workspace.out}: {error.strerror}. Choose another --out.") from error
        raise
