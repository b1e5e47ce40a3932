"""Which rows each step takes, and at what learning rate."""

import math
import sys
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from cganuc_tf.examples import Examples

ENDLESS = sys.maxsize  # steps


class Stretch(NamedTuple):
    """The steps of one call of the loop.

    Attributes:
        data: Tensors with the same rows, in the order that `train_step` takes them.
        batches: `[steps, ..., batch size]` row numbers.
        rates: `[steps]` multiples of the optimisers' first learning rates.
    """

    data: Sequence[Any]
    batches: np.ndarray
    rates: np.ndarray


class Batches:
    """Deals the given rows in shuffled epochs."""

    def __init__(self, rows: np.ndarray, size: int, rng: np.random.Generator) -> None:
        self.rows, self.size, self.rng = rows.astype(np.int32), size, rng
        self.waiting = self.rows[:0]

    def take(self, steps: int) -> np.ndarray:
        """The next `[steps, size]` row numbers."""
        wanted = steps * self.size
        epochs = -((len(self.waiting) - wanted) // len(self.rows))
        if epochs > 0:
            shuffled = self.rng.permuted(np.tile(self.rows, (epochs, 1)), axis=1)
            self.waiting = np.concatenate([self.waiting, shuffled.ravel()])
        taken, self.waiting = self.waiting[:wanted], self.waiting[wanted:]
        return taken.reshape(steps, self.size)


class Feed:
    """Deals the blocks of `examples.more` and the examples in memory in turn, one pass over each at a time.

    Args:
        examples: The rows.
        rows: Which of those in memory to deal; for an ensemble, a list with each member's.
        size: Of a batch.
        rng: Shuffles.
    """

    def __init__(
        self, examples: Examples, rows: np.ndarray | list[np.ndarray], size: int, rng: np.random.Generator
    ) -> None:
        self._is_ensemble = isinstance(rows, list)
        self._passes = _passes(examples, rows if isinstance(rows, list) else [rows], size, rng)
        self._data: list[tf.Tensor] = []
        self._dealers: list[Batches] = []
        self._steps_left = 0

    def stretches(self, rates: np.ndarray, calls: int) -> Iterator[Stretch]:
        """A step for each rate, in that many stretches, or more where a pass ends inside one."""
        for waiting in np.array_split(rates, min(calls, len(rates))):
            while len(waiting):
                if not self._steps_left:
                    self._data, self._dealers, self._steps_left = next(self._passes)
                now, waiting = waiting[: self._steps_left], waiting[self._steps_left :]
                self._steps_left -= len(now)
                batches = np.stack([dealer.take(len(now)) for dealer in self._dealers], axis=1)
                yield Stretch(self._data, batches if self._is_ensemble else batches[:, 0], now)


def _passes(
    examples: Examples, rows: list[np.ndarray], size: int, rng: np.random.Generator
) -> Iterator[tuple[list[tf.Tensor], list[Batches], int]]:
    """The data, the dealers and the steps of each pass. Without more rows, the first pass never ends."""
    data = [tf.constant(each) for each in (examples.inputs, examples.targets, examples.weights)]
    dealers, more = [Batches(each, size, rng) for each in rows], examples.more
    for number in cycle([*range(more.blocks if more else 0), None]):
        if more is None or number is None:
            yield data, dealers, math.ceil(len(examples.inputs) / size) if more else ENDLESS
            continue
        inputs, targets = more.block(number)
        if count := len(inputs):
            block = [tf.constant(inputs), tf.constant(targets), tf.ones(count)]
            yield block, [Batches(np.arange(count), size, rng) for _ in rows], math.ceil(count / size)


def rise_and_fall(steps: int) -> np.ndarray:
    """Learning-rate multiples that rise over the first twentieth of the steps, then fall evenly to 0."""
    progress = (np.arange(steps) + 0.5) / steps
    return np.minimum(progress / 0.05, (1 - progress) / 0.95)
