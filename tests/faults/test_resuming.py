import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import trainings

from cganuc_tf.errors import UserError
from cganuc_tf.training.checkpoints import checkpointing
from cganuc_tf.training.loop import Loop

LONGEST_CALL = 260  # steps, in the run that is killed


@pytest.fixture(autouse=True)
def checkpoint_at_every_call(monkeypatch):
    monkeypatch.setenv("CGANUC_CHECKPOINT_SECONDS", "0")


@pytest.fixture
def calls(monkeypatch):
    """The steps of each call of the loop. Ctrl-C comes just after call number `stop_at`."""

    class Calls(list):
        stop_at = None

    made, run = Calls(), Loop.run

    def counted(loop, data, batches, rates):
        losses = run(loop, data, batches, rates)
        made.append(len(rates))
        if len(made) == made.stop_at:
            raise KeyboardInterrupt
        return losses

    monkeypatch.setattr(Loop, "run", counted)
    return made


def interrupt(training, folder, calls, stop_at):
    calls.clear()
    calls.stop_at = stop_at
    with pytest.raises(KeyboardInterrupt), checkpointing(folder):
        training()
    calls.clear()
    calls.stop_at = None


def assert_same(result, expected):
    for one, other in zip(result[0], expected[0], strict=True):
        np.testing.assert_array_equal(one, other)
    assert json.dumps(vars(result[1])) == json.dumps(vars(expected[1]))


@pytest.mark.parametrize("name", ["ensemble", "with_dropout_and_batch_norm", "gan", "backbone"])
def test_every_stage_resumes_to_the_same_weights_and_curves(name, tmp_path, calls):
    training = getattr(trainings, name)
    expected, whole = training(), list(calls)
    interrupt(training, tmp_path, calls, stop_at=len(whole) - 1)
    with checkpointing(tmp_path):
        assert_same(training(), expected)
    assert calls == whole[-2:]


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data.replace(b"step", b"stop")])
def test_a_damaged_checkpoint_starts_the_stage_again(damage, tmp_path, calls, caplog):
    expected, whole = trainings.gan(), list(calls)
    interrupt(trainings.gan, tmp_path, calls, stop_at=4)
    (file,) = tmp_path.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    with checkpointing(tmp_path):
        assert_same(trainings.gan(), expected)
    assert calls == whole


def test_the_interval_must_be_a_number(tmp_path, monkeypatch):
    monkeypatch.setenv("CGANUC_CHECKPOINT_SECONDS", "often")
    with pytest.raises(UserError, match="must be a number; got 'often'"), checkpointing(tmp_path):
        pass


def test_a_run_killed_at_twenty_points_ends_as_an_uninterrupted_one(tmp_path):
    examples = trainings.curve(400)
    pd.DataFrame(np.hstack([examples.inputs, examples.targets]), columns=["a", "b", "y"]).to_csv(
        tmp_path / "rows.csv", index=False
    )
    sizes = "--feature_members=3 --feature_width=8 --feature_depth=1 --feature_epochs=60 --gan_epochs=2200"
    words = ["run", f"--data={tmp_path}/rows.csv", "--target=y", "--gan_depth=2", "--gan_batch_size=64", *sizes.split()]

    def runs(kills, out):
        script = [sys.executable, Path(__file__).with_name("killed_runs.py"), str(kills), *words, f"--out={out}"]
        done = subprocess.run(script, capture_output=True, text=True, timeout=900)
        return *zip(*json.loads(done.stdout), strict=True), done.stderr

    statuses, (whole,), log = runs(0, tmp_path / "whole")
    final_status = 0 if json.loads((tmp_path / "whole/metrics.json").read_text())["verdict"]["passed"] else 3
    assert statuses == (final_status,), log
    statuses, steps, log = runs(20, tmp_path / "killed")
    assert statuses == (-9, -9, -9, 130) * 5 + (final_status,), log
    assert "feature network: resuming" in log and "GAN: resuming" in log
    assert whole <= sum(steps) <= whole + 20 * LONGEST_CALL  # a kill loses one call at most
    for name in ("predictions.csv", "metrics.json"):
        assert (tmp_path / "killed" / name).read_text() == (tmp_path / "whole" / name).read_text()
    assert not list((tmp_path / "killed/.cganuc/checkpoints").iterdir())
