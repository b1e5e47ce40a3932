"""Files from which an interrupted stage of training goes on."""

import json
import logging
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from cganuc_tf.errors import UserError

SECONDS_BETWEEN_CHECKPOINTS = 10.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CheckpointFile:
    """One stage's checkpoint: JSON values, and named lists of arrays.

    Attributes:
        path: The file.
        seconds: Between writes; infinite for a worker that only reads what its chief wrote.
    """

    path: Path
    seconds: float

    def write(self, values: dict[str, Any], arrays: dict[str, list]) -> None:
        import numpy as np

        self.path.parent.mkdir(parents=True, exist_ok=True)
        about = json.dumps({"values": values, "lengths": {name: len(each) for name, each in arrays.items()}})
        named = {f"{name}{index}": array for name, each in arrays.items() for index, array in enumerate(each)}
        partial = self.path.with_name("partial.npz")
        np.savez(partial, allow_pickle=False, about=about.encode(), **named)
        partial.replace(self.path)

    def read(self) -> tuple[dict[str, Any], dict[str, list]] | None:
        """What was last written, unless it is absent or fails its checksums."""
        import numpy as np

        if not self.path.exists():
            return None
        try:
            with self.path.open("rb") as file, np.load(file) as stored:
                about = json.loads(stored["about"].item())
                lengths = about["lengths"].items()
                return about["values"], {name: [stored[f"{name}{i}"] for i in range(size)] for name, size in lengths}
        except OSError, ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile:
            logger.warning("  A checkpoint is damaged, so that training starts again.")
            return None


_files: ContextVar[Iterator[CheckpointFile] | None] = ContextVar("checkpoint_files", default=None)


@contextmanager
def checkpointing(folder: Path, writes: bool = True) -> Iterator[None]:
    """Stages of training in the block resume from `folder`, whose name must stand for all that they depend on."""
    given = os.environ.get("CGANUC_CHECKPOINT_SECONDS", SECONDS_BETWEEN_CHECKPOINTS)
    try:
        seconds = float(given if writes else "inf")
    except ValueError:
        raise UserError(f"CGANUC_CHECKPOINT_SECONDS must be a number; got {given!r}.") from None
    token = _files.set(CheckpointFile(folder / f"stage{number}.npz", seconds) for number in count())
    try:
        yield
    finally:
        _files.reset(token)


def next_checkpoint_file() -> CheckpointFile | None:
    """The file of a stage that is starting, inside `checkpointing`."""
    files = _files.get()
    return None if files is None else next(files)
