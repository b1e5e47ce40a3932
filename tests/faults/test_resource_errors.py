"""A full disk, a denied permission or a memory limit gives one message, and loses no earlier output."""

import errno
import os
import resource
import sqlite3
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pytest
import tensorflow as tf
from command_line import cganuc

from cganuc_tf import UserError, load
from cganuc_tf.pipelines import inspect_command

MODEL = Path(__file__).parents[1] / "stored/format_4/conformal"


def make_os_error(code):
    return OSError(code, os.strerror(code), "some/file")


@contextmanager
def limit_file_size(byte_count):
    previous = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, previous[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, previous)


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (MemoryError(), "out of memory"),
        (pa.ArrowMemoryError("malloc of size 64 failed"), "out of memory"),
        (tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor"), "out of memory"),
        (tf.errors.ResourceExhaustedError(None, None, "variables; No space left on device"), "disk is full"),
        (sqlite3.OperationalError("attempt to write a readonly database"), "Access is denied"),
        (make_os_error(errno.ENOMEM), "out of memory"),
        (make_os_error(errno.ENOSPC), "some/file: The disk is full"),
        (make_os_error(errno.EDQUOT), "quota"),
        (make_os_error(errno.EFBIG), "size limit"),
        (make_os_error(errno.EACCES), "Access is denied"),
        (make_os_error(errno.EROFS), "Access is denied"),
    ],
)
def test_any_command_explains_a_resource_error(monkeypatch, capsys, error, message):
    def fail(_):
        raise error

    monkeypatch.setattr(inspect_command, "main", fail)
    assert cganuc("inspect") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_bug_keeps_its_traceback(monkeypatch):
    monkeypatch.setattr(inspect_command, "main", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        cganuc("inspect")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_standard_output_is_explained():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "cganuc_tf.pipelines.local_runner", "--help"]
        process = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    (line,) = process.stderr.splitlines()
    assert process.returncode == 2 and "disk is full" in line


@pytest.mark.parametrize("name", ["p.csv", "p.parquet"])
def test_earlier_predictions_survive_a_failed_write(tmp_path, capsys, name):
    (tmp_path / "new.csv").write_text("town,size,shop,day\nnorth,0.5,s1,2020-02-01\n")
    command = ("predict", "--model", MODEL, "--data", tmp_path / "new.csv", "--output", tmp_path / name)
    assert cganuc(*command) == 0
    expected = read_files(tmp_path)
    with limit_file_size(100):
        status = cganuc(*command, "--seed=1")
    assert status == 2 and "size limit" in capsys.readouterr().err and read_files(tmp_path) == expected


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_an_earlier_model_survives_a_failed_save(tmp_path):
    model = load(MODEL)
    model.save(tmp_path / "model")
    expected = read_files(tmp_path)
    with pytest.raises(UserError, match="size limit"), limit_file_size(20_000):
        model.save(tmp_path / "model")
    assert read_files(tmp_path) == expected
