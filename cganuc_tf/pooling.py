"""Turns the answers of an ensemble's members into one location and one scale for each row."""

from dataclasses import dataclass, field
from typing import Any, Self

import tensorflow as tf

from cganuc_tf.point_mass import PointMass
from cganuc_tf.training.losses import split_heads


def _variance(by_member: tf.Tensor) -> tf.Tensor:
    deviations = by_member - tf.reduce_mean(by_member, axis=0)
    return tf.reduce_sum(tf.square(deviations), axis=0) / (by_member.shape[0] - 1)


def member_statistics(heads: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """`[members, rows, 2 * outputs]` to the mean location, the mean log scale and the locations' variance."""
    locations, log_scales = split_heads(heads)
    return tf.reduce_mean(locations, axis=0), tf.reduce_mean(log_scales, axis=0), _variance(locations)


@dataclass(frozen=True)
class NumberPooling:
    """Coefficients for each output, fitted by `training.calibration`.

    The location is `offset + trust * mean`. The variance is `noise_weight * noise ** (2 * noise_power)
    + disagreement_weight * disagreement + floor`, with `noise` the members' scale over its typical value.
    `narrowing` is how much smaller the whole ensemble's errors are than those of the members that held out
    a row. Each of `point_masses` has one more head, after the locations and the log scales.
    """

    offset: list[float]
    trust: list[float]
    typical_log_noise: list[float]
    noise_weight: list[float]
    noise_power: list[float]
    disagreement_weight: list[float]
    floor: list[float]
    narrowing: list[float]
    point_masses: list[PointMass] = field(default_factory=list)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {"point_masses": [PointMass(**mass) for mass in values.get("point_masses", [])]}
        return cls(**values | parts)

    def pool_point_masses(self, heads: tf.Tensor) -> tf.Tensor:
        """Returns the `[rows, point masses]` logits of being on each."""
        logits = tf.reduce_mean(heads[..., 2 * len(self.offset) :], axis=0)
        return logits * [mass.slope for mass in self.point_masses] + [mass.offset for mass in self.point_masses]

    def pool(self, heads: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The location, the scale, and disagreement's share of the variance: each `[rows, outputs]`."""
        mean, log_noise, disagreement = member_statistics(heads[..., : 2 * len(self.offset)])
        noise = tf.exp(2 * (log_noise - self.typical_log_noise) * self.noise_power) * self.noise_weight
        disagreement = disagreement * self.trust * self.trust * self.disagreement_weight
        variance = noise + disagreement + self.floor
        return mean * self.trust + self.offset, tf.sqrt(variance), disagreement / variance


@dataclass(frozen=True)
class ClassPooling:
    """`sharpness` is one over the temperature of the members' mean logits, and `offsets` restore the class prior."""

    sharpness: float
    offsets: list[float] = field(default_factory=list)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        return cls(**values)

    def calibrate(self, heads: tf.Tensor) -> tf.Tensor:
        """Returns each member's centered and calibrated logits."""
        logits = (heads - tf.reduce_mean(heads, axis=-1, keepdims=True)) * self.sharpness
        return logits + self.offsets if self.offsets else logits

    def pool(self, heads: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Logits `[rows, classes]`; their standard error, and disagreement's share of the variance `[rows, 1]`."""
        logits = self.calibrate(heads)
        mean = tf.reduce_mean(logits, axis=0)
        spread = tf.reduce_sum(_variance(logits) * tf.nn.softmax(mean), axis=-1, keepdims=True)
        votes = tf.nn.softmax(logits)
        pooled = tf.reduce_mean(votes, axis=0)
        between = tf.reduce_sum(tf.math.reduce_variance(votes, axis=0), axis=-1, keepdims=True)
        total = tf.reduce_sum(pooled * (1 - pooled), axis=-1, keepdims=True)
        return mean, tf.sqrt(spread) / 4 + 0.02, tf.minimum(tf.math.divide_no_nan(between, total), 1.0)
