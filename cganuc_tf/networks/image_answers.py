"""The calibrated recipe's networks that treat sound images and damaged ones differently."""

import keras
import numpy as np
from keras import layers, ops

from cganuc_tf.networks.calibrated_gan import class_parts, starting_at
from cganuc_tf.networks.layers import Projection, Tensor

LIKELY_DAMAGE = 0.8
# Adam moves a weight by about its learning rate, and these must go far within a short fit.
OPINION_SPEED, ANSWER_SPEED = 3.0, 10.0
DECISIVENESS = 4.0


def _harm(damage: Tensor) -> Tensor:
    """0 until damage is likely, then rising to 1."""
    return ops.relu(damage - LIKELY_DAMAGE) / (1 - LIKELY_DAMAGE)


def with_backbones_answer(ensemble: keras.Model, classifier: np.ndarray, share: float) -> keras.Model:
    """Moves the members' mean by `share` of the way to the backbone's own logits, unless the image is damaged.

    Args:
        ensemble: Its last input is the chance of damage.
        classifier: The kernel that gives those logits from the ensemble's inputs, with the bias as its last row.
        share: From 0 to 1. The members' disagreement stays as it is.
    """
    members, _, width = ensemble.inputs[0].shape
    inputs = keras.Input((None, width), batch_size=members, name="inputs")
    heads, own = ensemble(inputs), layers.Dense(classifier.shape[1], trainable=False, name="backbone_logits")
    shift = (own(inputs) - ops.mean(heads, axis=0, keepdims=True)) * (share * (1 - _harm(inputs[:, :, -1:])))
    own.set_weights([classifier[:-1], classifier[-1]])
    return keras.Model(inputs, heads + shift, name="blended_ensemble")


def build_image_generator(classes: int, *, depth: int, width: int, noise_size: int, seed: int = 0) -> keras.Model:
    """Maps `[noise, features]` to class probabilities, and starts as `build_class_generator` does.

    The features are the logits, the disagreement, the chance of damage, and the neighbours' votes. On a sound image
    it learns only how to weigh logits and votes. On a damaged one it also learns how far to trust each answer, since
    damage drives images into a few classes.
    """
    noise = keras.Input((classes + noise_size,), name="noise")
    condition = keras.Input((2 * classes + 2,), name="features")
    logits, disagreement, damage, votes = ops.split(condition, [classes, classes + 1, classes + 2], axis=1)
    harm, never = _harm(damage), damage * 0
    weights = starting_at(0.0, 2, "opinions")(never) + harm * starting_at(0.0, 2, "damaged_opinions")(never)
    logits_now = logits * (1 + weights[:, :1]) + votes * (OPINION_SPEED * weights[:, 1:])
    answer = ops.softmax(DECISIVENESS * logits_now)
    trust = starting_at(0.0, 2, "trust")(answer) * (ANSWER_SPEED * harm)
    logits_now = logits_now * ops.exp(trust[:, :1] / 3) + answer * trust[:, 1:]
    _, change = class_parts(noise, logits, ops.concatenate([disagreement, damage], -1), depth, width, seed)
    wobble = noise[:, :classes] + Projection(name="free_change")(change, harm)
    draw = Projection(name="logits")(wobble, disagreement, logits_now)
    return keras.Model([noise, condition], layers.Softmax(name="draw")(draw), name="generator")
