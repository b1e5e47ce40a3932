"""What a table model adds to its networks' prediction: the trend, group effects, and variance away from the data."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import tensorflow as tf

from cganuc_tf.coding.base import Raw
from cganuc_tf.coding.categories import hash_text
from cganuc_tf.coding.trend import Trend
from cganuc_tf.conditioning import Condition, add_variance, blend_classes
from cganuc_tf.interpolation import look_up_keys

RANGE_IN_STDDEVS = 12**0.5  # of a uniform column
MIN_EXTRAPOLATION_SENSITIVITY = 0.03  # a column that looked useless may matter outside its range
UNKNOWN_VALUE_INFLATION = 0.25  # of the row's own variance, for the same reason
MAX_FAMILIAR_DISTANCE = 1.0  # spans of the training period over which a trend is continued without a flag


class Novelty(NamedTuple):
    """How rows differ from the training rows. The columns are the numbers, then the text columns.

    Attributes:
        is_unknown: bool `[rows, columns]`: a new category, or a missing value where training had next to none.
        range_excess: `[rows, numbers]`: the distance outside the training range, as a fraction of it.
        score: `[rows, 1]`: 0 among the training rows' numbers, rising to 1 far from them.
    """

    is_unknown: tf.Tensor
    range_excess: tf.Tensor
    score: tf.Tensor


@dataclass(frozen=True)
class GroupEffects:
    """Random intercepts. The networks never see the group column, so their prediction is that for a new group.

    Attributes:
        input: The group column's input name.
        keys: The `hash_groups` of each known group.
        offsets: `[groups][outputs]`, added to the locations or to the class logits.
        scale_factors: `[groups][outputs]`: how much narrower a known group's numeric prediction is.
        flags_new_groups: Whether groups are so large that a new one is unfamiliar, as a new category is.
    """

    input: str
    keys: list[int]
    offsets: list[list[float]]
    scale_factors: list[list[float]]
    flags_new_groups: bool

    def look_up(self, raw: Raw) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns each row's offsets and scale factors, and whether it is unfamiliar."""
        indices = look_up_keys(np.array(self.keys, np.int64), hash_groups(raw[self.input]))
        offsets, factors = (
            tf.gather(np.pad(np.array(values, np.float32), [(0, 1), (0, 0)], constant_values=neutral), indices)
            for values, neutral in ((self.offsets, 0), (self.scale_factors, 1))
        )
        return offsets, factors, (indices == len(self.keys)) & self.flags_new_groups


def hash_groups(cells: tf.Tensor) -> tf.Tensor:
    """Returns `[rows]` keys of text or numeric group labels."""
    return hash_text(cells if cells.dtype == tf.string else tf.strings.as_string(cells, 6), ignores_spelling=True)


@dataclass(frozen=True)
class TableAdjustment:
    """Fitted by `training.table_adjustment` once the feature network is trained.

    Attributes:
        sensitivities: `[columns][outputs]`: the mean squared change of the location when that column is unknown.
        probability_sensitivities: `[columns][1 or point masses]`: the same for the class probabilities or those of
            the point masses, as a fraction of their variance.
        prior: The frequencies of the classes or of the point masses.
        drift: Applies outside the training period. For each output it is `[a, b]`, and the variance is multiplied by
            `a ** 2 + (b * distance) ** 2`, with the distance in spans. For classes it is `[[weight of the prior]]`.
        group_effects: If the table has a group column.
    """

    sensitivities: list[list[float]]
    probability_sensitivities: list[list[float]]
    prior: list[float]
    drift: list[list[float]]
    group_effects: GroupEffects | None = None

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {"group_effects": values["group_effects"] and GroupEffects(**values["group_effects"])}
        return cls(**values | parts)

    def adjust_numbers(self, condition: Condition, novelty: Novelty, trend: Trend | None, raw: Raw) -> Condition:
        """Adjusts a numeric prediction, whose `location` and `scale` are `[rows, outputs]`."""
        location, scale = condition.location, condition.scale
        if self.group_effects:
            offsets, factors, _ = self.group_effects.look_up(raw)
            location, scale = location + offsets, scale * factors
        sensitivities, is_unknown = np.array(self.sensitivities, np.float32), tf.cast(novelty.is_unknown, tf.float32)
        floored = np.maximum(sensitivities, MIN_EXTRAPOLATION_SENSITIVITY)
        variance = is_unknown @ sensitivities + _compute_extrapolation_variance(novelty, floored)
        variance += tf.square(novelty.score)  # targets have unit variance
        variance += UNKNOWN_VALUE_INFLATION * tf.reduce_max(is_unknown, axis=1, keepdims=True) * tf.square(scale)
        if trend:
            location += trend.compute_means(raw[trend.input])
            variance += trend.compute_variances(raw[trend.input])
            factors, growths = np.array(self.drift, np.float32).T
            distances = trend.compute_distances(raw[trend.input])
            variance += (_compute_drift_weight(trend, raw) * (factors**2 - 1) + (distances * growths) ** 2) * scale**2
        condition = add_variance(condition._replace(location=location, scale=scale), variance)
        if condition.point_mass_logits is None:
            return condition
        weights, targets = self._compute_blend(novelty, uniform_probability=0.5)
        probabilities = tf.sigmoid(condition.point_mass_logits) * (1 - weights) + weights * targets
        blended = tf.math.log(probabilities) - tf.math.log1p(-probabilities)
        return condition._replace(point_mass_logits=tf.where(weights > 0, blended, condition.point_mass_logits))

    def adjust_classes(self, condition: Condition, novelty: Novelty, trend: Trend | None, raw: Raw) -> Condition:
        """Adjusts the logits, which are the first of the condition's features."""
        if self.group_effects:
            padding = [(0, 0), (0, condition.features.shape[1] - len(self.prior))]
            offsets = tf.pad(self.group_effects.look_up(raw)[0], padding)
            condition = condition._replace(features=condition.features + offsets)
        weights, targets = self._compute_blend(novelty, uniform_probability=1 / len(self.prior))
        if trend:
            weights = 1 - (1 - weights) * (1 - self.drift[0][0] * _compute_drift_weight(trend, raw))
        return blend_classes(condition, targets, weights)

    def find_unfamiliar_rows(self, trend: Trend | None, raw: Raw) -> tf.Tensor | bool:
        """Returns which rows are unfamiliar by their group, or by how far a trend is continued."""
        is_unfamiliar = self.group_effects.look_up(raw)[2] if self.group_effects else False
        if trend and np.any(trend.levels):
            return (trend.compute_distances(raw[trend.input])[:, 0] > MAX_FAMILIAR_DISTANCE) | is_unfamiliar
        return is_unfamiliar

    def _compute_blend(self, novelty: Novelty, uniform_probability: float) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns how far to move each row's probabilities, and towards what.

        An unknown value says nothing, which leaves the prior. Far outside the range of a column that matters, even
        the prior may not hold, so the classes become equally likely.
        """
        sensitivities = np.array(self.probability_sensitivities, np.float32)
        unknown_weights = tf.minimum(tf.cast(novelty.is_unknown, tf.float32) @ sensitivities, 1)
        distant_weights = novelty.score * tf.tanh(_compute_extrapolation_variance(novelty, np.square(sensitivities)))
        prior = np.array(self.prior, np.float32)
        return 1 - (1 - unknown_weights) * (1 - novelty.score), prior + distant_weights * (uniform_probability - prior)


def _compute_extrapolation_variance(novelty: Novelty, sensitivities: np.ndarray) -> tf.Tensor:
    """Each number's effect is taken to continue at its typical slope, in an unknown direction."""
    return tf.square(RANGE_IN_STDDEVS * novelty.range_excess) @ sensitivities[: novelty.range_excess.shape[1]]


def _compute_drift_weight(trend: Trend, raw: Raw) -> tf.Tensor:
    """Returns `[rows, 1]`: 0 in the training period, rising to 1 one time step outside it."""
    return tf.minimum(trend.compute_distances(raw[trend.input]) / trend.step, 1)
