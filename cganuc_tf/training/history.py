"""What training has to tell: curves, warnings and progress."""

import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from tqdm import tqdm

from cganuc_tf.folders import read_json, write_json

MAX_PROGRESS_LINES = 10
MIN_SECONDS_BETWEEN_LINES = 10


@dataclass
class History:
    """The record of one stage of training.

    Attributes:
        curves: `(step, value)` points for each tag, named `split/metric`.
        notes: Sentences that the user should read.
    """

    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def record(self, split: str, step: int, values: dict[str, float]) -> None:
        for name, value in values.items():
            self.curves.setdefault(f"{split}/{name}", []).append((step, float(value)))

    def write(self, folder: Path) -> None:
        write_json(folder / "history.json", self)

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(**read_json(folder / "history.json"))


@dataclass
class ProgressLog:
    """Replaces a `tqdm` bar outside a terminal: it prints a line at the end, and a few before it in a long stage."""

    description: str
    total: int
    unit: str
    n: int

    def __enter__(self) -> Self:
        self._start_time = self._line_time = time.monotonic()
        self._line_count = self.n
        return self

    def update(self, count: int) -> None:
        self.n += count
        has_advanced = self.n - self._line_count >= self.total / MAX_PROGRESS_LINES
        if has_advanced and self.n < self.total and time.monotonic() - self._line_time >= MIN_SECONDS_BETWEEN_LINES:
            self._print_line()

    def __exit__(self, *exception: object) -> None:
        self._print_line()

    def _print_line(self) -> None:
        self._line_time, self._line_count = time.monotonic(), self.n
        seconds = self._line_time - self._start_time
        print(f"{self.description}: {self.n:,} of {self.total:,} {self.unit}s in {seconds:.1f} s", file=sys.stderr)


def progress_bar(description: str, steps: int, show: bool, unit: str = "step", done: int = 0) -> tqdm | ProgressLog:
    """Returns a bar for a terminal, and plain lines for a file or a pipe."""
    if show and not sys.stderr.isatty():
        return ProgressLog(f"  {description}", steps, unit, done)
    return tqdm(None, f"  {description}", steps, unit=unit, initial=done, disable=not show, mininterval=0.5, ncols=90)
