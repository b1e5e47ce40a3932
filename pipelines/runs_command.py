"""The `cganuc runs` command."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from cganuc_tf.errors import UserError
from cganuc_tf.pipelines.arguments import OUT, Arguments
from cganuc_tf.pipelines.lineage import RunRecord
from cganuc_tf.pipelines.runs import (
    RUNS_TO_KEEP,
    clean_runs,
    compare_runs,
    describe_run,
    list_runs,
    trace_run,
)
from cganuc_tf.pipelines.workspace import Workspace

USAGE = "cganuc runs [list | compare A B | trace [RUN] | clean [KEEP]] [--out DIR]"


FLAGS = {"Flags": OUT}
WORDS = "[list | compare A B | trace [RUN] | clean [KEEP]]"


def main(arguments: Arguments) -> None:
    runs_command(Path(arguments.out), arguments.words)


def runs_command(out: Path, words: list[str]) -> None:
    """Answers `cganuc runs WORDS` for the output folder `out`."""
    match words:
        case [] | ["list"]:
            _print_list(out)
        case ["compare", first, second]:
            _print_comparison(trace_run(out, first), trace_run(out, second))
        case ["trace", *reference] if len(reference) <= 1:
            _print_trace(trace_run(out, *reference))
        case ["clean"]:
            _clean(out, RUNS_TO_KEEP)
        case ["clean", keep] if keep.isdecimal():
            _clean(out, int(keep))
        case _:
            raise UserError(f"Cannot understand `runs {' '.join(words)}`. Usage: {USAGE}")


def _print_list(out: Path) -> None:
    workspace = Workspace(out)
    outputs = dict.fromkeys(workspace.stored_runs(), "kept")
    current = workspace.current_run()
    rows = [
        (
            run.id,
            _local_time(run.started),
            run.pipeline,
            ", ".join(sorted({Path(source["path"]).name for source in run.sources.values()})),
            run.status,
            f"{sum(step.reused for step in run.steps)}/{len(run.steps)}",
            "current" if run.id == current else outputs.get(run.id),
        )
        for run in list_runs(out)
    ]
    _print_table(["Run", "Started", "Pipeline", "Data", "Status", "Reused", "Outputs"], rows)


def _print_comparison(first: RunRecord, second: RunRecord) -> None:
    if differences := compare_runs(first, second):
        rows = [(name, *values) for name, values in differences.items()]
        _print_table(["Differs", f"Run {first.id}", f"Run {second.id}"], rows)
    else:
        print(f"Runs {first.id} and {second.id} have the same data, settings and metrics.")


def _print_trace(run: RunRecord) -> None:
    _print_table([f"Run {run.id}", _local_time(run.started)], describe_run(run).items())
    rows = [
        (
            step.name,
            step.status,
            f"{step.seconds:.1f}",
            "\n".join(feed["from"] for feed in step.inputs.values()),
        )
        for step in run.steps
    ]
    _print_table(["Step", "Status", "Seconds", "Reads"], rows)


def _clean(out: Path, keep: int) -> None:
    removed, freed = clean_runs(out, keep)
    run_ids = ", ".join(map(str, removed)) or "none"
    print(f"Freed {freed / 1e6:.1f} MB. Runs whose outputs were deleted: {run_ids}.")


def _local_time(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M}"


def _print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(*(Column(header, overflow="fold") for header in headers), box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
    for row in rows:
        # Text keeps brackets in a user's names from being read as markup.
        table.add_row(*(Text(_cell(value)) for value in row))
    Console().print(table)


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    return f"{value:.6g}" if isinstance(value, float) else str(value)
