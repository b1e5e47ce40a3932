"""The predictive distribution of each row, held as draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cganuc_tf import summaries
from cganuc_tf.errors import UserError


@dataclass(frozen=True, eq=False)
class PredictiveDistribution:
    """Draws for each row, and what follows from them. Statistics are `[rows]` or `[rows, outputs]`.

    Attributes:
        draws: `[rows, draws]`, or `[rows, draws, outputs]` with the outputs of one draw belonging together.
        resolution: For each output, the width that equal draws count as having in `entropy`.
        model_share: The share of the variance that is the model's ignorance, not noise in the data.
        unfamiliar: `[rows]`: whether the row is unlike those of training.

    Example:
        Draws 1, 2 and 6 have mean 3. They stand at levels 1/4, 2/4 and 3/4, so `interval(0.5)` is 1 to 6.
    """

    draws: np.ndarray
    resolution: Sequence[float]
    model_share: np.ndarray
    unfamiliar: np.ndarray

    def mean(self) -> np.ndarray:
        return self.draws.mean(axis=1)

    def stddev(self) -> np.ndarray:
        return self.draws.std(axis=1)

    def noise_stddev(self) -> np.ndarray:
        """The part of the spread that is noise in the data. Its square and `model_stddev`'s sum to the variance."""
        return self.stddev() * np.sqrt(1 - self.model_share)

    def model_stddev(self) -> np.ndarray:
        """The part of the spread that is disagreement between members, or distance from the training rows."""
        return self.stddev() * np.sqrt(self.model_share)

    def quantile(self, levels: float | Sequence[float] | np.ndarray) -> np.ndarray:
        """`[rows]` for one level, `[rows, levels]` for several; then an axis of outputs, if the draws have one.

        Raises:
            UserError: There are too few draws for a level: `m` draws reach from `1 / (m + 1)` to `m / (m + 1)`.
        """
        wanted = np.asarray(levels, float)
        if wanted.ndim > 1 or not ((wanted > 0) & (wanted < 1)).all():
            raise UserError(f"Quantile levels must be between 0 and 1, such as [0.05, 0.95]; got {levels!r}.")
        values = self._like_draws(summaries.quantiles(np, self._ordered, wanted.ravel()))
        return values if wanted.ndim else values[:, 0]

    def interval(self, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """The lower and the upper end of the central interval that holds `level` of the distribution."""
        ends = self.quantile(central_levels(level))
        return ends[:, 0], ends[:, 1]

    def entropy(self) -> np.ndarray:
        """The paper's uncertainty, in nats. A normal has `log(stddev) + 1.419`. It is always finite."""
        return self._like_draws(summaries.entropy(np, self._ordered, self.resolution))

    @cached_property
    def _ordered(self) -> np.ndarray:
        return np.sort(np.atleast_3d(self.draws), axis=1)

    def _like_draws(self, values: np.ndarray) -> np.ndarray:
        return values if self.draws.ndim == 3 else values[..., 0]


def central_levels(level: float) -> list[float]:
    """The quantile levels at the ends of a central interval."""
    check_level(level)
    return [(1 - level) / 2, (1 + level) / 2]


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise UserError(f"The level must be between 0 and 1, such as 0.9; got {level!r}.")


def conformal_rank(rows: int, level: float) -> int:
    """Which of `rows` sorted scores, from 1, gives the guarantee. Refuses a level that they cannot support."""
    check_level(level)
    rank = math.ceil(round((rows + 1) * level, 9))
    if rank > rows:
        raise UserError(
            f"A guarantee at level {level} needs {math.ceil(round(level / (1 - level), 9))} conformal rows, and there "
            f"are {rows}. Ask for at most {math.floor(1000 * rows / (rows + 1)) / 1000}, or give more rows."
        )
    return max(rank, 1)
