"""The frozen feature network, and what it tells the generator about a row."""

from dataclasses import dataclass
from typing import NamedTuple

import keras
import tensorflow as tf

from cganuc_tf.pooling import ClassPooling, NumberPooling


class Condition(NamedTuple):
    """A draw is `location + scale * generator(noise, features)`.

    Attributes:
        features: `[rows, features]`.
        location: `[rows, outputs]`, or `[rows, 1]` for all outputs alike, as are the others.
        scale: Positive.
        model_share: The share of the variance that is the model's ignorance, not noise in the data.
        point_mass_logits: `[rows, point masses]`, if any output has one.
    """

    features: tf.Tensor
    location: tf.Tensor
    scale: tf.Tensor
    model_share: tf.Tensor
    point_mass_logits: tf.Tensor | None = None


def _as_generated(features: tf.Tensor, model_share: tf.Tensor | None = None) -> Condition:
    zeros = tf.zeros_like(features[:, :1])
    return Condition(features, zeros, zeros + 1, zeros if model_share is None else model_share)


@dataclass(frozen=True)
class FeatureModel:
    """A trained feature network.

    Attributes:
        network: An ensemble, or for the paper's recipe a network with a layer named `features`.
        pooling: How the ensemble's members are pooled; None for the paper's recipe.
        shape_columns: The inputs that the generator sees besides the pooled location and scale.
    """

    network: keras.Model
    pooling: NumberPooling | ClassPooling | None
    shape_columns: list[int]

    def heads(self, inputs: tf.Tensor) -> tf.Tensor:
        """The network's own answers: `[members, rows, heads]` for an ensemble, else `[rows, heads]`."""
        if self.pooling is None:
            return self.network(inputs)
        return ensemble_heads(self.network, inputs)

    def condition(self, inputs: tf.Tensor, strangeness: tf.Tensor) -> Condition:
        """Conditions on new rows.

        Args:
            inputs: `[rows, inputs]`.
            strangeness: `[rows, 1]`: 0 among the training rows, rising to 1 far from them. Members can agree
                out there by chance, so it widens the answer whatever they say.
        """
        if self.pooling is None:
            layer = self.network.get_layer("features")
            return _as_generated(keras.Function(self.network.inputs, layer.output)([inputs]))
        known = self.pooled(self.heads(inputs), inputs)
        if isinstance(self.pooling, ClassPooling):
            classes = self.network.outputs[0].shape[-1]
            return blend_classes(known, tf.fill((1, classes), 1 / classes), strangeness)
        # Targets have unit variance.
        return add_variance(known._replace(scale=known.scale * self.pooling.narrowing), tf.square(strangeness))

    def convert_point_masses(self, generated: tf.Tensor, condition: Condition) -> tf.Tensor:
        """Turns the normal scores among the `[rows, draws, outputs]` draws into residuals, or NaN on a point mass."""
        if not isinstance(self.pooling, NumberPooling) or condition.point_mass_logits is None:
            return generated
        outputs = tf.unstack(generated, len(self.pooling.offset), axis=2)
        for index, mass in enumerate(self.pooling.point_masses):
            outputs[mass.output] = mass.convert_scores(
                outputs[mass.output], condition.point_mass_logits[:, index, None]
            )
        return tf.stack(outputs, axis=2)

    def pooled(self, heads: tf.Tensor, inputs: tf.Tensor) -> Condition:
        """Conditions on the `[members, rows, heads]` answers of any two or more members.

        Hidden units mean something else in each member, so features are built from the pooled heads. That
        lets the GAN learn from members that never saw a row, and serve the whole ensemble.
        """
        assert self.pooling is not None
        location, scale, model_share = self.pooling.pool(heads)
        columns = tf.gather(inputs, tf.constant(self.shape_columns, tf.int32), axis=1)
        if isinstance(self.pooling, ClassPooling):
            return _as_generated(tf.concat([location, scale, columns], axis=1), model_share)
        typical_variance = tf.add(self.pooling.noise_weight, self.pooling.floor)
        # Without the disagreement, which is distributed otherwise among a few members than among all.
        log_scale = tf.math.log(tf.square(scale) * tf.maximum(1 - model_share, 1e-6) / typical_variance) / 2
        logits = self.pooling.pool_point_masses(heads) if self.pooling.point_masses else None
        features = tf.concat([location, log_scale, columns, *([] if logits is None else [logits / 2])], axis=1)
        return Condition(tf.clip_by_value(features, -5, 5), location, scale, model_share, logits)


def add_variance(condition: Condition, variance: tf.Tensor) -> Condition:
    """Widens a numeric prediction by a `variance` that is the model's ignorance."""
    own_variance = tf.square(condition.scale)
    total = own_variance + variance
    return condition._replace(scale=tf.sqrt(total), model_share=1 - (1 - condition.model_share) * own_variance / total)


def blend_classes(condition: Condition, probabilities: tf.Tensor, weight: tf.Tensor) -> Condition:
    """Moves the class probabilities by the `[rows, 1]` `weight` towards `probabilities`, `[rows or 1, classes]`."""
    logits, context = tf.split(condition.features, [probabilities.shape[1], -1], axis=1)
    blended = tf.nn.softmax(logits) * (1 - weight) + weight * probabilities
    logits = tf.where(weight > 0, _centred_log(blended), logits)
    share = condition.model_share + (1 - condition.model_share) * weight
    return _as_generated(tf.concat([logits, context], axis=1), share)


def ensemble_heads(ensemble: keras.Model, inputs: tf.Tensor) -> tf.Tensor:
    """Shows every member the same `[rows, inputs]`, less any last columns that are for the generator alone."""
    members, _, width = ensemble.inputs[0].shape
    return ensemble(tf.tile(inputs[None, :, :width], (members, 1, 1)))


def _centred_log(probabilities: tf.Tensor) -> tf.Tensor:
    logs = tf.math.log(probabilities + 1e-30)
    return logs - tf.reduce_mean(logs, axis=-1, keepdims=True)
