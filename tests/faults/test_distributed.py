import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import trainings
from command_line import cganuc

from cganuc_tf import CGANRegressor

SCRIPT = [sys.executable, Path(__file__).with_name("replicas.py")]
# A replica that waits for another holds a thread.
ENVIRONMENT = os.environ | {"CGANUC_CHECKPOINT_SECONDS": "0", "TF_NUM_INTEROP_THREADS": "4", "no_proxy": "127.0.0.1"}


def on_two_workers(job, folder, words):
    """The exit status, last line of output and errors of the chief, then of the other worker."""
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        addresses = [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]
    workers, logs = [], [(folder / f"{index}.out", folder / f"{index}.err") for index in range(2)]
    for index, (out, err) in enumerate(logs):
        config = json.dumps({"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}})
        with out.open("w") as stdout, err.open("w") as stderr:
            command, environment = [*SCRIPT, job, folder, *words], ENVIRONMENT | {"TF_CONFIG": config}
            workers.append(subprocess.Popen(command, stdout=stdout, stderr=stderr, env=environment))
    try:
        statuses = [worker.wait(600) for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    return [
        (status, out.read_text().strip().rpartition("\n")[2], err.read_text())
        for status, (out, err) in zip(statuses, logs, strict=True)
    ]


def assert_share_the_work(first, second):
    assert (first["rows"], second["rows"]) == ([0, 1, 2, 3], [4, 5, 6, 7])
    assert not set(first["noise"]) & set(second["noise"])
    assert first["after"] == second["after"] != first["before"]


def test_two_devices_train_as_one_does(tmp_path):
    done = subprocess.run([*SCRIPT, "two_devices", tmp_path], capture_output=True, text=True, env=ENVIRONMENT)
    assert done.returncode == 0, done.stderr
    result, rows = json.loads(done.stdout), trainings.curve()
    assert_share_the_work(*result["replicas"])
    alone = CGANRegressor(feature_members=3, feature_epochs=30, gan_epochs=5).fit(rows.inputs, rows.targets[:, 0])
    np.testing.assert_allclose(result["predictions"], alone.predict(rows.inputs), atol=0.1)
    # These are equal only if batch normalisation takes its statistics from both replicas' rows.
    losses = trainings.backbone()[1].curves["train/loss"]
    np.testing.assert_allclose(result["curves"]["backbone"]["train/loss"][:3], losses[:3], rtol=1e-3)
    losses = trainings.with_dropout_and_batch_norm()[1].curves["train/loss"]
    shared = result["curves"]["with_dropout_and_batch_norm"]["train/loss"]
    assert np.mean(shared, axis=0) == pytest.approx(np.mean(losses, axis=0), rel=0.1)


def test_two_workers_share_a_run_and_resume_it_after_one_is_killed(tmp_path):
    rows = trainings.curve(1000)
    pd.DataFrame(np.hstack([rows.inputs, rows.targets]), columns=["a", "b", "y"]).to_csv(
        tmp_path / "t.csv", index=False
    )
    sizes = ["--feature_members=3", "--feature_epochs=15", "--gan_epochs=30", "--draws=100"]
    words = ["run", f"--data={tmp_path}/t.csv", "--target=y", *sizes]
    chief, other = on_two_workers("worker_that_is_killed", tmp_path, words)
    assert other[0] == -9 and chief[0] != 0 and "Start the same command on every machine again" in chief[2]
    assert not (tmp_path / "resumed/model").exists()

    ends = on_two_workers("worker", tmp_path, words)
    for status, _, errors in ends:
        assert status == 0 and "GAN: resuming" in errors and "A worker cannot join step 'gan-train'" in errors, errors
    chief, other = (json.loads(end[1]) for end in ends)
    assert chief["statuses"] == other["statuses"] == [0, 0, 2]
    assert chief["written"] and not other["written"]
    assert_share_the_work(*chief["replicas"], *other["replicas"])
    assert (tmp_path / "resumed/predictions.csv").read_text() == (tmp_path / "whole/predictions.csv").read_text()

    assert cganuc(*words, f"--out={tmp_path}/alone") == 0
    together, alone = (json.loads((tmp_path / name / "metrics.json").read_text()) for name in ("whole", "alone"))
    assert together["models"]["cgan_uc"]["crps"] == pytest.approx(alone["models"]["cgan_uc"]["crps"], rel=0.05)


def test_a_faulty_tf_config_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TF_CONFIG", "{workers")
    assert cganuc("run", f"--out={tmp_path}") == 2
    assert "Cannot use TF_CONFIG" in capsys.readouterr().err


def test_all_gpus_on_a_machine_with_one_device_changes_nothing(tmp_path):
    rows = trainings.curve()
    pd.DataFrame({"a": rows.inputs[:, 0], "y": rows.targets[:, 0]}).to_csv(tmp_path / "t.csv", index=False)
    words = ["run", f"--data={tmp_path}/t.csv", "--target=y", "--feature_epochs=3", "--gan_epochs=3", "--draws=50"]
    assert cganuc(*words, f"--out={tmp_path}/one") == cganuc(*words, "--all_gpus", f"--out={tmp_path}/all") == 0
    assert (tmp_path / "all/predictions.csv").read_text() == (tmp_path / "one/predictions.csv").read_text()
