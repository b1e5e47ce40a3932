import sqlite3

import pytest

from cganuc_tf.pipelines import orchestrator


@pytest.fixture(autouse=True)
def fixed_package_digest(monkeypatch):
    """Saving a source file while the tests run must not look like a cache miss."""
    monkeypatch.setattr(orchestrator, "package_digest", lambda: "fixed")


@pytest.fixture(autouse=True)
def unsynced_lineage(monkeypatch):
    """Waiting for the disk only matters in a power cut, and would take most of these tests' time."""
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda path: connect(path).execute("PRAGMA synchronous = OFF").connection)


@pytest.fixture
def data(tmp_path):
    path = tmp_path / "prices.csv"
    path.write_text("1,2,3\n")
    return path


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
