from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import pytest
from toy_pipeline import Dataset, Model, Schedule, Settings, build, evaluate, ingest, train

from cganuc_tf.components.spec import Input, Output, Source, component
from cganuc_tf.errors import UserError
from cganuc_tf.pipelines.graph import Pipeline, Step, check_pipeline, in_dependency_order
from cganuc_tf.pipelines.orchestrator import run_pipeline
from cganuc_tf.pipelines.parameters import find_mismatch

INGESTED = Step("ingest", ingest, source=Source("prices.csv"))
DATA = INGESTED.output("data")


@dataclass
class Mutable:
    size: int = 1


def test_a_signature_declares_the_component():
    @component
    def fit(data: Input[Dataset], model: Output[Model], *, seed: int = 3) -> None: ...

    assert (fit.inputs, fit.outputs, fit.parameters) == ({"data": Dataset}, {"model": Model}, {"seed": int})
    assert Step("fit", fit, data=DATA).parameters == {"seed": 3}


def unannotated(model: Output[Model], seed): ...
def unmarked(data: Dataset, model: Output[Model]): ...
def not_an_artifact(model: Output[int]): ...
def variadic(model: Output[Model], **options: int): ...
def silent(data: Input[Dataset]): ...


@pytest.mark.parametrize("function", [unannotated, unmarked, not_an_artifact, variadic, silent])
def test_a_faulty_signature_is_refused(function):
    with pytest.raises(UserError, match=function.__name__):
        component(function)


def test_a_step_needs_a_component_and_a_real_output():
    with pytest.raises(UserError, match="@component"):
        Step("plain", silent)
    with pytest.raises(UserError, match=r"'ingest' has no output 'rows'. Choose from: data"):
        INGESTED.output("rows")


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (Step("ingest", ingest, source=Source("b.csv")), "2 steps are named 'ingest'"),
        (Step("fit", train, data=DATA), "'fit' lacks 'settings'"),
        (Step("fit", train, data=DATA, settings=Settings(), seed=1), "'fit' takes no 'seed'"),
        (Step("fit", train, data=DATA, settings={"scale": 1}), "'fit': settings must be Settings"),
        (
            Step("fit", train, data=DATA, settings=Settings(1, Schedule("x"))),
            "settings.schedule.rate must be float",
        ),
        (Step("fit", train, data=Source("a"), settings=Settings()), "'fit' needs a Dataset for 'data'"),
        (Step("fit", train, data=DATA / "part", settings=Settings()), "whole output"),
        (Step("read", ingest, source="prices.csv"), r"Pass Source\(path\)"),
        (
            Step("score", evaluate, model=DATA, baseline=DATA),
            r"needs a Model for 'model', not ingest.data \(Dataset",
        ),
        (build("a").steps[-1], "'evaluate' uses step 'train', which is not in the pipeline"),
    ],
)
def test_a_faulty_step_is_named_before_anything_runs(step, message, out):
    with pytest.raises(UserError, match=message):
        run_pipeline(Pipeline("toy", [INGESTED, step]), out)
    assert not out.exists()


@pytest.mark.parametrize(
    ("publish", "message"),
    [
        *(({path: DATA}, "Cannot publish") for path in ("", "/a", "../a", "a/../b", ".cganuc", "run.json")),
        ({"a": DATA, "a/b": DATA}, "'a/b' lies inside published 'a'"),
        ({"a": "data"}, "Pass step.output"),
        ({"a": build("a").verdict}, "'evaluate', which is not in the pipeline"),
    ],
)
def test_faulty_publishing_is_refused(publish, message):
    with pytest.raises(UserError, match=message):
        check_pipeline(Pipeline("toy", [INGESTED], publish))


def test_steps_run_after_those_they_read():
    steps = build("a").steps
    assert in_dependency_order(steps) == steps
    assert [step.name for step in in_dependency_order(steps[::-1])] == [
        "ingest",
        "train",
        "baseline",
        "evaluate",
    ]


def test_a_promised_file_that_is_missing_is_reported(data, out):
    pipeline = build(data)
    with pytest.raises(UserError, match=r"'ingest' did not write ingest.data/nothing"):
        run_pipeline(replace(pipeline, publish={"a": pipeline.steps[0].output("data") / "nothing"}), out)
    with pytest.raises(UserError, match=r"'evaluate' wrote no verdict in report.html"):
        run_pipeline(replace(pipeline, verdict=pipeline.publish["report.html"]), out)


@pytest.mark.parametrize(
    ("annotation", "good", "bad"),
    [
        (int, 1, True),
        (float, 1, "1"),
        (bool, False, 0),
        (str | None, None, 1),
        (Literal["paper", "calibrated"], "paper", "other"),
        (tuple[int, str], (1, "a"), (1,)),
        (tuple[int, ...], (), (1, 2.5)),
        (tuple, (1, "a"), [1]),
        (Sequence[str], ["a"], "a"),
        (Mapping[str, float], {"a": 0.5}, {"a": "b"}),
        (dict, {"a": [None]}, {1: 2}),
        (Any, [Settings()], Path("a")),
        (Any, Settings(), Mutable()),
    ],
)
def test_parameters_are_checked_against_annotations(annotation, good, bad):
    assert find_mismatch(good, annotation, "x") is None
    assert find_mismatch(bad, annotation, "x").startswith("x")
