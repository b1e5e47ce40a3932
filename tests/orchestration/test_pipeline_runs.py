import hashlib
import re
import runpy
import shutil
from pathlib import Path

import pytest
from toy_pipeline import published_scale, run, steps_run

from cganuc_tf.errors import UserError
from cganuc_tf.pipelines.runs import clean_runs, compare_runs, list_runs, trace_run
from cganuc_tf.pipelines.runs_command import runs_command


@pytest.fixture
def history(data, out):
    """Two runs that passed, then one that was rejected."""
    for scale in (1, 2, -3):
        run(data, out, scale)
    return out


def test_lineage_joins_each_step_to_its_inputs(data, history):
    first = list_runs(history)[0]
    ingest, _, train, _ = first.steps
    digest = hashlib.sha256(data.read_bytes()).hexdigest()
    assert first.sources == {"ingest.source": {"path": str(data), "digest": digest}}
    assert train.inputs == {"data": {"from": "ingest.data", "digest": ingest.outputs["data"]}}
    assert train.parameters == {"settings": {"scale": 1, "schedule": {"rate": 0.1, "widths": [4, 4]}}}
    assert first.started <= train.started <= first.finished


def test_comparing_shows_only_what_differs(data, history):
    first, second, _ = list_runs(history)
    differing = ["settings.gan.scale", "steps.train.settings.scale", "metrics.models.toy.crps"]
    assert compare_runs(first, second) == dict.fromkeys(differing, (1, 2))
    data.write_text("4")
    run(data, history)
    assert list(compare_runs(first, trace_run(history))) == ["data.ingest.source.digest"]


def test_tracing_takes_an_id_a_folder_a_model_or_a_copy(history, tmp_path):
    assert (trace_run(history).id, trace_run(history, "1").id) == (2, 1)
    for reference in (history, history / "model", history / "model/weights"):
        assert trace_run(tmp_path / "unrelated", reference).id == 2
    copy = shutil.copytree(history / ".cganuc/runs/1/model", tmp_path / "copy")
    assert trace_run(history, copy).id == 1
    (copy / "weights").write_text("edited")
    with pytest.raises(UserError, match="No run in"):
        trace_run(history, copy)


@pytest.mark.parametrize(("keep", "removed", "artifacts"), [(0, [1, 3], 4), (1, [1], 6), (5, [], 8)])
def test_cleaning_keeps_the_latest_and_the_current(data, history, keep, removed, artifacts):
    deleted, freed = clean_runs(history, keep)
    assert (deleted, freed > 0) == (removed, bool(removed))
    assert len(list((history / ".cganuc/artifacts").iterdir())) == artifacts
    assert (published_scale(history), len(list_runs(history))) == (2, 3)
    assert steps_run(run(data, history, scale=2)) == []


@pytest.mark.parametrize(
    ("words", "pattern"),
    [
        ("", r"2 .* toy +prices.csv +passed +2/4 +current"),
        ("list", r"3 .* rejected +2/4 +kept"),
        ("compare 1 2", r"metrics.models.toy.crps +1 +2"),
        ("compare 2 2", "the same data"),
        ("trace", r"settings.gan.scale +2"),
        ("trace 3", r"\['negative'\]"),
        ("clean", "deleted: none"),
        ("clean 1", "deleted: 1"),
    ],
)
def test_the_command_prints(history, capsys, words, pattern):
    runs_command(history, words.split())
    assert re.search(pattern, capsys.readouterr().out)


def test_the_command_refuses_mistakes(history):
    mistakes = {"compare 1": "Usage", "clean -1": "Usage", "trace 9": "no run 9", "trace absent": "neither"}
    for words, message in mistakes.items():
        with pytest.raises(UserError, match=message):
            runs_command(history, words.split())


@pytest.mark.parametrize("word", ["list", "trace", "clean"])
def test_the_command_leaves_a_folder_without_runs_alone(out, word):
    with pytest.raises(UserError, match="--out"):
        runs_command(out, [word])
    assert not out.exists()


def test_the_example_in_the_docs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/pipelines.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    Path("example.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    assert steps_run(runpy.run_path("example.py")["result"]) == ["read", "smooth"]
    assert Path("smoothing/averages.json").read_text() == "[101.0, 103.0, 106.0]"
    assert steps_run(runpy.run_path("example.py")["result"]) == []
