"""The calibrated recipe's GAN. Its generators start as a sound forecast and learn only the difference."""

import keras
from keras import layers, ops

from cganuc_tf.networks.layers import Projection, ResidualShape, Seeds, Tensor, dense, silu


def starting_at(value: float, units: int, name: str) -> layers.Dense:
    bias = keras.initializers.Constant(value)
    return layers.Dense(units, kernel_initializer="zeros", bias_initializer=bias, name=name)


def _context(features: Tensor, width: int, seeds: Seeds) -> Tensor:
    hidden = dense(width, "context_dense", seeds, silu)(features)
    return dense(width, "context", seeds, silu)(hidden)


def _modulate(x: Tensor, context: Tensor, name: str) -> Tensor:
    """Multiplies by encoded features as the paper does, and shifts. It starts as the identity."""
    encoding = starting_at(1.0, x.shape[-1], f"{name}_encoding")(context)
    shift = starting_at(0.0, x.shape[-1], f"{name}_shift")(context)
    return Projection(name=f"{name}_projection")(x, encoding, shift)


def _trunk(x: Tensor, context: Tensor, depth: int, width: int, seeds: Seeds) -> Tensor:
    x = _modulate(dense(width, "first_dense", seeds)(x), context, "first")
    x = layers.ReLU(name="first_activation")(x)
    for block in range(depth - 2):
        x = dense(width, f"block{block}_dense", seeds, "relu")(x)
    return x


def build_generator(
    features: int, outputs: int, *, depth: int, width: int, noise_size: int, seed: int = 0
) -> keras.Model:
    """Maps `[noise, features]` to standardised residuals.

    The noise has one column for each output and `noise_size` more. Untrained, the result is that of the
    layer `residual_shape`, whose weights the caller sets.
    """
    seeds = Seeds(seed)
    noise = keras.Input((outputs + noise_size,), name="noise")
    condition = keras.Input((features,), name="features")
    context = _context(condition, width, seeds)
    start = ResidualShape(name="residual_shape")(noise[:, :outputs])
    change = starting_at(0.0, outputs, "change")(_trunk(noise, context, depth, width, seeds))
    return keras.Model([noise, condition], _modulate(start, context, "start") + change, name="generator")


def shape_layer(generator: keras.Model) -> ResidualShape | None:
    """The layer that a `build_generator` starts from. Other generators have none."""
    return next((layer for layer in generator.layers if isinstance(layer, ResidualShape)), None)


def untrained_shape(generator: keras.Model) -> ResidualShape | None:
    """The layer that alone gives the draws of a `build_generator` which is still as it started."""
    shape = shape_layer(generator)
    if shape is None:
        return None
    departures = [generator.get_layer(name).get_weights()[0] for name in ("change", "start_encoding", "start_shift")]
    return None if any(kernel.any() for kernel in departures) else shape


def build_class_generator(classes: int, *, depth: int, width: int, noise_size: int, seed: int = 0) -> keras.Model:
    """Maps `[noise, features]` to class probabilities.

    The features are the ensemble's logits and its disagreement. Untrained, a draw is the softmax of the logits plus
    noise of that size.
    """
    noise = keras.Input((classes + noise_size,), name="noise")
    condition = keras.Input((classes + 1,), name="features")
    logits, disagreement = condition[:, :classes], condition[:, classes:]
    context, change = class_parts(noise, logits, disagreement, depth, width, seed)
    sharpened = logits * (1 + starting_at(0.0, 1, "sharpening")(context))
    draw = Projection(name="logits")(noise[:, :classes] + change, disagreement, sharpened)
    return keras.Model([noise, condition], layers.Softmax(name="draw")(draw), name="generator")


def class_parts(
    noise: Tensor, logits: Tensor, doubts: Tensor, depth: int, width: int, seed: int
) -> tuple[Tensor, Tensor]:
    """A row's context, and each draw's change to its noise, which starts at 0."""
    seeds = Seeds(seed)
    context = _context(ops.concatenate([ops.softmax(logits), ops.log1p(doubts)], -1), width, seeds)
    return context, starting_at(0.0, logits.shape[-1], "change")(_trunk(noise, context, depth, width, seeds))


def build_discriminator(features: int, outputs: int, *, depth: int, width: int, seed: int = 0) -> keras.Model:
    """A projection discriminator (Miyato and Koyama, 2018). Takes `[outcome, features]`."""
    seeds = Seeds(seed)
    outcome, condition = keras.Input((outputs,), name="outcome"), keras.Input((features,), name="features")
    # Heavy tails would otherwise let a few rows steer it.
    context = _context(ops.arcsinh(condition), width, seeds)
    x = _trunk(ops.arcsinh(outcome), context, depth, width, seeds)
    # The encoding's bias carries the term of the outcome alone.
    x = Projection(name="projection")(x, starting_at(1.0, width, "encoding")(context))
    return keras.Model([outcome, condition], dense(1, "realism", seeds)(x), name="discriminator")
