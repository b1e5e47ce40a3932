"""A small pipeline shaped like the real ones. As a script: toy_pipeline.py DATA OUT SCALE [KILL_AT]."""

import json
import os
import signal
import sys
from contextlib import contextmanager
from dataclasses import dataclass

from cganuc_tf.components.spec import Artifact, Input, Output, Source, component
from cganuc_tf.pipelines import orchestrator
from cganuc_tf.pipelines.graph import Pipeline, Step

MODULES_THAT_WRITE = ("artifacts.py", "orchestrator.py", "publishing.py", "workspace.py", "lineage.py")


class Dataset(Artifact):
    """A copy of the user's text."""


class Model(Artifact):
    """A scale."""


@dataclass(frozen=True)
class Schedule:
    rate: float = 0.1
    widths: tuple[int, ...] = (4, 4)


@dataclass(frozen=True)
class Settings:
    scale: int = 1
    schedule: Schedule = Schedule()


def during_training():
    """Tests replace this to cause trouble in the middle of a step."""


@component
def ingest(source: Input[Source], data: Output[Dataset]) -> None:
    (data.path / "data.txt").write_text(source.path.read_text().strip() if source.path.is_file() else "folder")


@component
def train(data: Input[Dataset], model: Output[Model], logs: Output[Artifact], *, settings: Settings) -> None:
    (logs.path / "events").write_text(str(settings.scale))
    during_training()
    (model.path / "weights").write_text(str(settings.scale))


@component
def evaluate(model: Input[Model], baseline: Input[Model], report: Output[Artifact]) -> None:
    scale = int((model.path / "weights").read_text())
    verdict = {"passed": scale > 0, "reasons": [] if scale > 0 else ["negative"]}
    (report.path / "report.html").write_text(str(scale))
    (report.path / "metrics.json").write_text(json.dumps({"verdict": verdict, "models": {"toy": {"crps": scale}}}))


def build(data, scale=1):
    """Returns the pipeline. A negative scale fails the verdict."""
    ingested = Step("ingest", ingest, source=Source(data))
    baseline = Step("baseline", train, data=ingested.output("data"), settings=Settings(100))
    trained = Step("train", train, data=ingested.output("data"), settings=Settings(scale))
    evaluated = Step("evaluate", evaluate, model=trained.output("model"), baseline=baseline.output("model"))
    publish = {
        "report.html": evaluated.output("report") / "report.html",
        "model": trained.output("model"),
        "tensorboard/gan": trained.output("logs"),
        "tensorboard/baseline": baseline.output("logs"),
    }
    steps = [ingested, baseline, trained, evaluated]
    return Pipeline("toy", steps, publish, verdict=evaluated.output("report") / "metrics.json")


def run(data, out, scale=1):
    return orchestrator.run_pipeline(build(data, scale), out, record={"gan": Settings(scale)})


def steps_run(result):
    return [name for name, step in result.steps.items() if not step.reused]


def published_scale(out):
    """Returns the scale that the output folder shows, having checked that all its files agree."""
    scales = {int((out / name).read_text()) for name in ("report.html", "model/weights", "tensorboard/gan/events")}
    assert scales == {json.loads((out / "run.json").read_text())["settings"]["gan"]["scale"]}
    return scales.pop()


@contextmanager
def on_each_line(action):
    """Calls `action(count)` before each line that the machinery runs once it holds the lock."""
    count = 0

    def trace_lines(frame, event, _):
        nonlocal count
        if event == "line" and (count or frame.f_code.co_name == "_recover"):
            count += 1
            action(count)
        return trace_lines

    def trace_calls(frame, *_):
        code = frame.f_code
        is_ours = code.co_filename.endswith(MODULES_THAT_WRITE) and not code.co_name.startswith("<")
        return trace_lines if is_ours else None

    previous = sys.gettrace()
    sys.settrace(trace_calls)
    try:
        yield
    finally:
        sys.settrace(previous)


if __name__ == "__main__":
    data, out, scale, *kill_at = sys.argv[1:]
    orchestrator.package_digest = lambda: "fixed"
    with on_each_line(lambda count: [str(count)] == kill_at and os.kill(os.getpid(), signal.SIGKILL)):
        run(data, out, int(scale))
