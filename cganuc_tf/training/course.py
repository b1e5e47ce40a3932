"""A stage of training as it goes: its progress bar, its record and its checkpoints."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from cganuc_tf.training.batches import Stretch
from cganuc_tf.training.checkpoints import next_checkpoint_file
from cganuc_tf.training.devices import first_replicas
from cganuc_tf.training.history import History, progress_bar
from cganuc_tf.training.loop import Loop

logger = logging.getLogger(__name__)


class Course:
    """Runs a loop through a stage's stretches, from the stage's checkpoint if it has one.

    A resumed stage ends exactly as an uninterrupted one does, provided that it keeps all that it learns along
    the way in these attributes. The stretches are dealt again from their seed, and those already done skipped.

    Attributes:
        step: How many are done.
        history: Curves and notes.
        best_weights: Those to keep, if the stage has chosen any.
        memory: Other JSON values.
    """

    def __init__(self, name: str, loop: Loop, steps: int, progress: bool) -> None:
        self.name, self.loop, self.steps, self.progress = name, loop, steps, progress
        self.step, self.history = 0, History()
        self.best_weights: list[np.ndarray] = []
        self.memory: dict[str, Any] = {}
        self._file = next_checkpoint_file()
        if self._file and (stored := self._file.read()):
            self._restore(*stored)

    def run(
        self, stretches: Iterable[Stretch], load: Callable[[Iterator[Stretch]], Iterator[Stretch]] = iter
    ) -> Iterator[dict[str, float]]:
        """Yields the mean losses of each stretch that is left. `load` may fetch the data of those."""
        saved = time.monotonic()
        with progress_bar(self.name, self.steps, self.progress, done=self.step) as bar:
            try:
                for stretch in load(_after(self.step, stretches)):
                    losses = self.loop.run(*stretch)
                    self.step += len(stretch.rates)
                    bar.update(len(stretch.rates))
                    yield losses
                    if self._file and time.monotonic() - saved >= self._file.seconds:
                        values = {"step": self.step, "history": vars(self.history), "memory": self.memory}
                        state = [variable.numpy() for variable in self.loop.variables]
                        self._file.write(values, {"state": state, "best": self.best_weights})
                        saved = time.monotonic()
            except GeneratorExit:
                bar.total = bar.n  # stopping early is finishing

    def agreed(self, decision: Any) -> bool:
        """The chief's decision. Workers on unlike processors could round their way to different ones."""
        return bool(first_replicas(self.loop.strategy, int(decision)))

    def _restore(self, values: dict[str, Any], arrays: dict[str, list]) -> None:
        self.step, self.history, self.memory = values["step"], History(**values["history"]), values["memory"]
        self.best_weights = arrays["best"]
        for variable, value in zip(self.loop.variables, arrays["state"], strict=True):
            variable.assign(value)
        logger.info("  %s: resuming after step %s", self.name, f"{self.step:,}")


def _after(done: int, stretches: Iterable[Stretch]) -> Iterator[Stretch]:
    for stretch in stretches:
        if done <= 0:
            yield stretch
        done -= len(stretch.rates)
