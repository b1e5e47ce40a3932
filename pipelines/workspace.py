"""The private folder inside an output folder: its layout and its lock."""

import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from cganuc_tf.pipelines.graph import RUN_RECORD

PRIVATE_FOLDER = ".cganuc"
CURRENT = Path(PRIVATE_FOLDER, "current")

logger = logging.getLogger(__name__)


class Workspace:
    """Where everything for one output folder is kept. No stored path is absolute, so it can be moved.

    Attributes:
        out: The output folder.
        private: Holds all of the following.
        artifacts: A folder for each cached step, named by its key.
        checkpoints: A folder for each step whose training was interrupted, named by its key.
        runs: A folder for each finished run, named by its id.
        current: The link to the published run.
        scratch: Work in progress, renamed into place when whole.
        database: The lineage.
    """

    def __init__(self, out: str | Path) -> None:
        self.out = Path(out).absolute()
        self.private = self.out / PRIVATE_FOLDER
        self.artifacts = self.private / "artifacts"
        self.checkpoints = self.private / "checkpoints"
        self.runs = self.private / "runs"
        self.current = self.out / CURRENT
        self.scratch = self.private / "scratch"
        self.database = self.private / "lineage.sqlite"
        # The system releases this lock when its holder dies, however that happens.
        self._lock = FileLock(self.private / "lock")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Waits for sole use of the workspace, and keeps the scratch folder empty on both sides of it."""
        for folder in (self.artifacts, self.runs):
            folder.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            logger.warning("Another run is using %s. Waiting for it to finish.", self.out)
            self._lock.acquire()
        try:
            remove(self.scratch)
            yield
        finally:
            shutil.rmtree(self.scratch, ignore_errors=True)
            self._lock.release()

    def is_busy(self) -> bool:
        """Tells whether a live process holds the lock."""
        with suppress(Timeout), self._lock.acquire(blocking=False):
            return False
        return True

    def scratch_path(self, name: str) -> Path:
        """Returns a path, with nothing at it, from which a rename into the workspace is atomic."""
        self.scratch.mkdir(exist_ok=True)
        remove(self.scratch / name)
        return self.scratch / name

    @contextmanager
    def building(self, destination: Path) -> Iterator[Path]:
        """Yields an empty folder that becomes `destination` only if the block finishes."""
        folder = self.scratch_path(destination.name)
        folder.mkdir()
        try:
            yield folder
            remove(destination)
            folder.rename(destination)
        finally:
            # On a full disk, this makes the room to record the failure.
            shutil.rmtree(folder, ignore_errors=True)

    def run_folder(self, run_id: int) -> Path:
        """Returns where a run's outputs are kept."""
        return self.runs / str(run_id)

    def stored_runs(self) -> list[int]:
        """Returns the ids of the runs whose outputs are on disk."""
        return [int(folder.name) for folder in self.runs.glob("*") if folder.name.isdecimal()]

    def current_run(self) -> int | None:
        """Returns the id of the published run, if there is one."""
        if not self.current.is_dir():
            return None
        if self.current.is_symlink():
            return int(self.current.readlink().name)
        # A copy that followed links has a real folder here.
        return json.loads((self.current / RUN_RECORD).read_text(encoding="utf-8"))["id"]


def is_published_link(path: Path) -> bool:
    """Tells whether `path` is one of the links that a run puts in its output folder."""
    return path.is_symlink() and path.readlink() == CURRENT / path.name


def remove(path: Path) -> None:
    """Deletes a file, link or folder, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
