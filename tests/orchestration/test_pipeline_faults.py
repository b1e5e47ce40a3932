import errno
import itertools
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import toy_pipeline
from toy_pipeline import on_each_line, published_scale, run, steps_run

from cganuc_tf.errors import UserError
from cganuc_tf.pipelines.runs import list_runs


@pytest.fixture
def good(data, tmp_path):
    """An output folder that holds one good run, at scale 1."""
    run(data, tmp_path / "good")
    return tmp_path / "good"


def copy_of(good, name):
    return shutil.copytree(good, good.with_name(str(name)), symlinks=True)


def command(*arguments):
    return [sys.executable, toy_pipeline.__file__, *map(str, arguments)]


def seeded_lines(data, good, seed):
    """Picks 20 points in a second run: some anywhere, and some around the switch at its end."""
    lines = []
    with on_each_line(lines.append):
        run(data, copy_of(good, "counted"), scale=2)
    generator = random.Random(seed)
    return generator.sample(lines[:-100], 13) + generator.sample(lines[-100:], 7)


def assert_recovers(data, out):
    assert list_runs(out)[0].status == "passed"
    assert set(steps_run(run(data, out, scale=2))) <= {"train", "evaluate"}
    assert published_scale(out) == 2
    statuses = {record.id: record.status for record in list_runs(out)}
    assert "running" not in statuses.values()
    assert {statuses[int(folder.name)] for folder in (out / ".cganuc/runs").iterdir()} == {"passed"}
    assert not (out / ".cganuc/scratch").exists()
    with closing(sqlite3.connect(out / ".cganuc/lineage.sqlite")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_kill_9_at_seeded_points(data, good):
    shown = set()
    for line in seeded_lines(data, good, seed=0):
        out = copy_of(good, line)
        assert subprocess.run(command(data, out, 2, line)).returncode == -signal.SIGKILL
        shown.add(published_scale(out))
        assert "running" not in [record.status for record in list_runs(out)]
        assert_recovers(data, out)
    assert shown == {1, 2}


def test_ctrl_c_at_seeded_points(data, good):
    def interrupt(*_):
        raise KeyboardInterrupt

    for line in seeded_lines(data, good, seed=1)[::2]:
        out = copy_of(good, line)
        with (
            pytest.raises(KeyboardInterrupt),
            on_each_line(lambda count, at=line: count == at and interrupt()),
        ):
            run(data, out, scale=2)
        assert published_scale(out) in (1, 2)
        assert_recovers(data, out)


def test_a_failed_step_is_recorded_and_leaves_nothing(data, good, monkeypatch):
    artifacts = set((good / ".cganuc/artifacts").iterdir())
    with monkeypatch.context() as patch:
        patch.setattr(toy_pipeline, "during_training", lambda: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(data, good, scale=2)
    failed = list_runs(good)[-1]
    assert [failed.status, *(step.status for step in failed.steps)] == [
        "failed",
        "reused",
        "reused",
        "failed",
    ]
    assert "division by zero" in failed.error
    assert set((good / ".cganuc/artifacts").iterdir()) == artifacts
    assert published_scale(good) == 1
    assert_recovers(data, good)


def fill_disk(patch, writes_left):
    """Lets that many writes succeed, and fails every later one."""
    writes = itertools.count()

    def limit(owner, name, error):
        original = getattr(owner, name)

        def write(*args, **kwargs):
            if next(writes) >= writes_left:
                raise error
            return original(*args, **kwargs)

        patch.setattr(owner, name, write)

    for owner, name in [
        (os, "symlink"),
        (os, "rename"),
        (os, "replace"),
        (shutil, "copyfile"),
        (Path, "write_text"),
    ]:
        limit(owner, name, OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)))
    limit(toy_pipeline.orchestrator, "save_run", sqlite3.OperationalError("database or disk is full"))


def test_a_disk_that_fills_at_any_write(data, good, monkeypatch):
    for writes_left in itertools.count():
        out = copy_of(good, writes_left)
        try:
            with monkeypatch.context() as patch:
                fill_disk(patch, writes_left)
                run(data, out, scale=2)
            break
        except UserError as error:
            assert "disk is full" in str(error)
        assert published_scale(out) == 1
        assert_recovers(data, out)
    assert writes_left > 15


def test_a_second_run_waits_for_the_first(data, good, monkeypatch):
    others = []

    def start_another_run():
        others.append(subprocess.Popen(command(data, good, 3), stderr=subprocess.PIPE, text=True))
        assert "Waiting for it to finish" in others[0].stderr.readline()
        assert [record.status for record in list_runs(good)] == ["passed", "running"]

    monkeypatch.setattr(toy_pipeline, "during_training", start_another_run)
    run(data, good, scale=2)
    others[0].communicate()
    assert [record.status for record in list_runs(good)] == ["passed"] * 3
    assert published_scale(good) == 3


def test_a_damaged_history_can_be_deleted_without_loss(data, good):
    database = good / ".cganuc/lineage.sqlite"
    database.write_text("not a database" * 100)
    with pytest.raises(UserError, match="Delete that file"):
        run(data, good)
    database.unlink()
    result = run(data, good, scale=-1)
    assert (result.run_id, result.kept_apart, steps_run(result)) == (2, True, ["train", "evaluate"])
