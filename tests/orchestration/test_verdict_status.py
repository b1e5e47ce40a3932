"""A failed verdict reaches scripts as exit status 3, and users of the model as a warning."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import pytest
from command_line import cganuc

from cganuc_tf import load
from cganuc_tf.components.spec import Artifact, Input, Output, Source, component
from cganuc_tf.errors import VerdictWarning
from cganuc_tf.pipelines import backtest_command, reproduce_cifar10, run_command
from cganuc_tf.pipelines.graph import Pipeline, Step
from cganuc_tf.pipelines.orchestrator import run_pipeline
from cganuc_tf.verdict_warnings import find_verdict_warnings

EARLIER_MODEL = Path(__file__).parents[1] / "stored/format_4/conformal"


@component
def evaluate(source: Input[Source], report: Output[Artifact], *, passed: bool) -> None:
    shutil.copytree(source.path, report.path / "model")
    verdict = {"passed": passed, "reasons": [] if passed else ["Coverage is 8%."]}
    (report.path / "metrics.json").write_text(json.dumps({"verdict": verdict, "models": {}, "rows": 1}))


def run_with_verdict(output_directory, passed, model=EARLIER_MODEL):
    step = Step("evaluate", evaluate, source=Source(model), passed=passed)
    files = {name: step.output("report") / name for name in ("model", "metrics.json")}
    return run_pipeline(Pipeline("toy", [step], files, verdict=files["metrics.json"]), output_directory)


@pytest.mark.parametrize(
    ("module", "words"),
    [(run_command, ["run"]), (backtest_command, ["backtest"]), (reproduce_cifar10, ["reproduce", "cifar10"])],
)
def test_the_exit_status_follows_the_verdict_even_from_the_cache(out, monkeypatch, module, words):
    verdicts = iter([False, False, True, False])
    monkeypatch.setattr(module, "launch", lambda *_: run_with_verdict(out, next(verdicts)))
    assert [cganuc(*words) for _ in range(4)] == [3, 3, 0, 3]


def test_the_local_runner_exits_with_the_status(out, monkeypatch):
    monkeypatch.setattr(run_command, "launch", lambda *_: run_with_verdict(out, False))
    monkeypatch.setattr(sys, "argv", ["local_runner.py"])
    with pytest.raises(SystemExit, match="3"):
        runpy.run_module("cganuc_tf.pipelines.local_runner", run_name="__main__")


def test_a_rejected_latest_run_is_reported_until_one_passes(out, tmp_path, capsys):
    run_with_verdict(out, True)
    assert find_verdict_warnings((out / "model").resolve()) == []
    run_with_verdict(out, False)
    for path in (out / "model", shutil.copytree(out, tmp_path / "copy")):
        with pytest.warns(VerdictWarning, match=r"latest run \(2\) .* older model of run 1 .* Coverage is 8%"):
            load(path)
    (tmp_path / "new.csv").write_text("town,size,shop,day\nnorth,0.5,s1,2020-02-01\n")
    assert cganuc("predict", "--model", out, "--data", tmp_path / "new.csv") == 0
    printed = capsys.readouterr()
    assert "was rejected" in printed.err and len(printed.out.splitlines()) == 2
    run_with_verdict(out, True)
    assert find_verdict_warnings((out / "model").resolve()) == []


def test_a_model_that_failed_is_reported_even_as_a_copy(out, tmp_path):
    run_with_verdict(out, False)
    (message,) = find_verdict_warnings((out / "model").resolve())
    assert message.startswith("This model failed its verdict")
    with pytest.warns(VerdictWarning):
        load(out).save(tmp_path / "current_format")
    run_with_verdict(out, False, tmp_path / "current_format")
    with pytest.warns(VerdictWarning, match="This model failed its verdict.* Coverage is 8%"):
        load(shutil.copytree(out / "model", tmp_path / "deployed"))
