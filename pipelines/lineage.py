"""The record, in SQLite, of every run and step: what went in, what came out, and when."""

import json
import sqlite3
from contextlib import closing
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from cganuc_tf.errors import UserError

SCHEMA = """
CREATE TABLE IF NOT EXISTS runs (
    id INTEGER PRIMARY KEY, pipeline TEXT, status TEXT, started TEXT, finished TEXT,
    settings JSON, sources JSON, metrics JSON, published JSON, error TEXT
);
CREATE TABLE IF NOT EXISTS steps (
    run INTEGER REFERENCES runs, position INTEGER, name TEXT, component TEXT, key TEXT, status TEXT,
    started TEXT, seconds REAL, parameters JSON, inputs JSON, outputs JSON, PRIMARY KEY (run, position)
);
"""
JSON_COLUMNS = {"settings", "sources", "metrics", "published", "parameters", "inputs", "outputs"}
DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

Unfinished = Literal["running", "failed", "interrupted"]


def now() -> str:
    """Returns the time in UTC, as ISO 8601."""
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass
class StepRecord:
    """What one step did in one run.

    Attributes:
        key: The name of its folder in the cache.
        inputs: For each input, where it came `from` and its `digest`.
        outputs: The digest of each output.
    """

    name: str
    component: str
    key: str
    parameters: dict[str, Any]
    inputs: dict[str, dict[str, str]]
    outputs: dict[str, str] = field(default_factory=dict)
    status: Literal["ran", "reused"] | Unfinished = "running"
    started: str = field(default_factory=now)
    seconds: float = 0.0

    @property
    def reused(self) -> bool:
        """Whether its outputs came from the cache."""
        return self.status == "reused"


@dataclass
class RunRecord:
    """What one run did.

    Attributes:
        sources: The `path` and `digest` of each of the user's files, under "step.input".
        metrics: The content of the verdict file.
        published: The digest of each file or folder that it delivered.
        status: "rejected" if it finished with a failed verdict; "failed" if it stopped on an error.
    """

    id: int
    pipeline: str
    settings: dict[str, Any]
    sources: dict[str, dict[str, str]]
    steps: list[StepRecord] = field(default_factory=list)
    metrics: dict[str, Any] = field(default_factory=dict)
    published: dict[str, str] = field(default_factory=dict)
    status: Literal["passed", "rejected"] | Unfinished = "running"
    started: str = field(default_factory=now)
    finished: str | None = None
    error: str | None = None

    def stop(self, status: Unfinished) -> None:
        """Marks the run, and the step that it was in, as having ended early."""
        self.status = status
        for step in self.steps:
            if step.status == "running":
                step.status = status


def save_run(database: Path, run: RunRecord) -> None:
    """Writes the run and its steps in one transaction, over any earlier state of them."""
    row = asdict(run)
    steps = row.pop("steps")
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.executescript(f"BEGIN IMMEDIATE; {SCHEMA}")
        _insert(connection, "runs", row)
        for position, step in enumerate(steps):
            _insert(connection, "steps", {"run": run.id, "position": position, **step})


def load_runs(database: Path) -> dict[int, RunRecord]:
    """Returns every recorded run by its id, oldest first."""
    if not database.exists():
        return {}
    try:
        with closing(sqlite3.connect(database)) as connection:
            connection.row_factory = sqlite3.Row
            connection.execute("BEGIN")  # One snapshot, though a run may be writing.
            if not _select(connection, "SELECT name FROM sqlite_master"):
                return {}
            runs = {row["id"]: RunRecord(**row) for row in _select(connection, "SELECT * FROM runs ORDER BY id")}
            for row in _select(connection, "SELECT * FROM steps ORDER BY run, position"):
                run_id, _ = row.pop("run"), row.pop("position")
                runs[run_id].steps.append(StepRecord(**row))
            return runs
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode not in DAMAGE_CODES:
            raise
        raise UserError(
            f"The history of runs in {database} is damaged ({error}). "
            "Delete that file to start a new history; the outputs and the cache do not need it."
        ) from error


def _insert(connection: sqlite3.Connection, table: str, row: dict[str, Any]) -> None:
    values = [json.dumps(value) if column in JSON_COLUMNS else value for column, value in row.items()]
    marks = ", ".join("?" * len(row))
    connection.execute(f"INSERT OR REPLACE INTO {table} ({', '.join(row)}) VALUES ({marks})", values)


def _select(connection: sqlite3.Connection, query: str) -> list[dict[str, Any]]:
    return [
        {column: json.loads(value) if column in JSON_COLUMNS else value for column, value in dict(row).items()}
        for row in connection.execute(query)
    ]
