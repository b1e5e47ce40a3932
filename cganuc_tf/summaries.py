"""Statistics of draws `[rows, draws, outputs]`.

They are written once for two array modules: `xp` is `numpy` in Python, where sorting is many times faster,
and `keras.ops` in the SavedModel's graph.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cganuc_tf.errors import UserError

type Array = Any

LEVELS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
QUANTILE_NAMES = tuple(f"q{round(100 * level):02d}" for level in LEVELS)
SMALLEST_PROBABILITY = 1e-7
GOLDEN_RATIO = (1 + 5**0.5) / 2


def count_required_draws(level: float, tail_draw_count: int = 1) -> int:
    """Returns the fewest draws of which `tail_draw_count` lie at or beyond the quantile at `level`."""
    return math.ceil(round(tail_draw_count / max(min(level, 1 - level), 1e-15), 3)) - 1


def quantiles(xp: Any, ordered: Array, levels: Sequence[float] | np.ndarray) -> Array:
    """`[rows, levels, outputs]` from sorted draws.

    The i-th of m draws stands at level `i / (m + 1)`, so a perfect model's intervals cover what they claim.

    Raises:
        UserError: A level lies beyond the first or the last draw's.
    """
    count = ordered.shape[1]
    for level in levels:
        if (required_count := count_required_draws(level)) > count:
            raise UserError(
                f"The quantile at level {level:g} needs at least {required_count:,} draws, and there are {count:,}. "
                f"Raise n_draws, or use a level from {1 / (count + 1):.3g} to {count / (count + 1):.6g}."
            )
    position = np.clip(np.asarray(levels) * (count + 1) - 1, 0, count - 1)
    index = position.astype(np.int32)
    below, above = xp.take(ordered, index, axis=1), xp.take(ordered, np.minimum(index + 1, count - 1), axis=1)
    return below + (above - below) * _like(ordered, (position - index)[:, None])


def entropy(xp: Any, ordered: Array, resolution: Sequence[float]) -> Array:
    """`[rows, outputs]` differential entropy in nats, by the spacings of Ebrahimi, Pflughoeft and Soofi (1994).

    The sorted draws are first spread evenly over each output's `resolution`. That keeps equal draws finite, and
    gives whole numbers their discrete entropy.
    """
    count = ordered.shape[1]
    offsets = _like(ordered, np.outer(np.arange(count) * GOLDEN_RATIO % 1 - 0.5, resolution))
    if offsets.any():
        ordered = xp.sort(ordered - ordered[:, :1] + offsets, axis=1)
    reach, index = int(np.sqrt(count) + 0.5), np.arange(count)
    low, high = np.maximum(index - reach, 0), np.minimum(index + reach, count - 1)
    spacings = xp.take(ordered, high, axis=1) - xp.take(ordered, low, axis=1)
    widths = spacings * _like(ordered, (count / np.maximum(high - low, 1))[:, None])
    return xp.mean(xp.log(widths + np.finfo(offsets.dtype).tiny), axis=1)


def number_summaries(xp: Any, draws: Array, resolution: Sequence[float]) -> dict[str, Array]:
    """`mean`, `stddev` and `uncertainty` `[rows, outputs]`, and `quantiles` at `LEVELS`."""
    ordered = xp.sort(draws, axis=1)
    return {
        "mean": xp.mean(ordered, axis=1),
        "stddev": xp.std(ordered, axis=1),
        "uncertainty": entropy(xp, ordered, resolution),
        "quantiles": quantiles(xp, ordered, LEVELS),
    }


def class_summaries(xp: Any, draws: Array) -> dict[str, Array]:
    """`probabilities` `[rows, classes]`; their entropy, `uncertainty`, and `relative_entropy` `[rows]`.

    The last is the paper's: `-mean((p - q) * ln(p / q))`, with `p` a draw's probability of the predicted
    class and `q` that of its strongest rival.
    """
    probabilities = xp.mean(draws, axis=1)
    predicted = xp.argmax(probabilities, axis=1)[:, None, None]
    p = xp.maximum(xp.take_along_axis(draws, predicted, axis=2)[..., 0], SMALLEST_PROBABILITY)
    q = xp.max(xp.where(xp.equal(predicted, xp.arange(draws.shape[2])), 0.0, draws), axis=2)
    q = xp.maximum(q, SMALLEST_PROBABILITY)
    return {
        "probabilities": probabilities,
        "uncertainty": -xp.sum(probabilities * xp.log(xp.maximum(probabilities, 1e-30)), axis=1),
        "relative_entropy": -xp.mean((p - q) * xp.log(p / q), axis=1),
    }


def _like(draws: Array, constants: np.ndarray) -> np.ndarray:
    return constants.astype(draws.dtype.name)
