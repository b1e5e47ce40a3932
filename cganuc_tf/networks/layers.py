"""The few layers that Keras lacks."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

type Tensor = Any
type Shape = tuple[int | None, ...]

register = keras.saving.register_keras_serializable(package="cganuc_tf")


@register
def silu(x: Tensor) -> Tensor:
    """Equals Keras's "silu", whose TensorFlow implementation leaks every graph that it is traced in."""
    return x * ops.sigmoid(x)


def with_plain_silu(network: keras.Model) -> keras.Model:
    """Gives `silu` back to a network that was loaded or cloned."""
    for layer in network.layers:
        if isinstance(layer, keras.Model):
            with_plain_silu(layer)
        elif getattr(layer, "activation", None) is keras.activations.silu:
            layer.activation = silu
    return network


def dense(units: int, name: str, seeds: Seeds, activation: str | Callable | None = None) -> keras.layers.Dense:
    """A `Dense` layer whose first weights come from `seeds`, so that no global random state is used."""
    initializer = keras.initializers.GlorotUniform(seeds.next())
    return keras.layers.Dense(units, activation, kernel_initializer=initializer, name=name)


class Seeds:
    """Gives each random part of a network its own seed."""

    def __init__(self, seed: int) -> None:
        self.state = seed

    def next(self) -> int:
        self.state = (self.state * 48271 + 11) % (2**31 - 1)
        return self.state


@register
class Projection(keras.layers.Layer):
    """The paper's element-wise product of activations and encoded features.

    Activations are `[draws * rows, width]`, draw by draw, and encodings `[rows, width]`: what depends on
    the row alone is computed once, however many draws there are.
    """

    def call(self, activations: Tensor, encoding: Tensor, shift: Tensor = None) -> Tensor:
        width = activations.shape[-1]
        by_draw = ops.reshape(activations, (-1, ops.shape(encoding)[0], width)) * encoding
        return ops.reshape(by_draw if shift is None else by_draw + shift, (-1, width))

    def compute_output_spec(self, activations: Tensor, encoding: Tensor, shift: Tensor = None) -> Tensor:
        return keras.KerasTensor(activations.shape, activations.dtype)


@register
class MemberDense(keras.layers.Layer):
    """One dense layer for each member of an ensemble: `[members, rows, in]` to `[members, rows, units]`."""

    def __init__(self, members: int, units: int, gain: float, seed: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.members, self.units, self.gain, self.seed = members, units, gain, seed

    def build(self, input_shape: Shape) -> None:
        width = int(input_shape[-1] or 0)
        initializer = keras.initializers.RandomNormal(stddev=self.gain / width**0.5, seed=self.seed)
        self.kernel = self.add_weight((self.members, width, self.units), initializer, name="kernel")
        self.bias = self.add_weight((self.members, 1, self.units), "zeros", name="bias")

    def call(self, inputs: Tensor) -> Tensor:
        return ops.matmul(inputs, self.kernel) + self.bias

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.units)


@register
class MemberNumbers(keras.layers.Layer):
    """Each number and learned sine waves of it: `[members, rows, columns]` to `[..., (1 + waves) * columns]`.

    The waves start faint, so a member is smooth until the data pay for fine detail. Each column also has a gate,
    whose size times `sparsity` is in `losses`: it closes on columns that do not help.
    """

    # Adam moves a weight by about its learning rate, and gates must close within a short fit.
    GATE_SPEED = 2.0

    def __init__(self, members: int, waves: int, frequency: float, sparsity: float, seed: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.members, self.waves, self.frequency, self.sparsity, self.seed = members, waves, frequency, sparsity, seed

    def build(self, input_shape: Shape) -> None:
        columns = int(input_shape[-1] or 0)
        shape = (self.members, 1, self.waves * columns)
        normal = keras.initializers.RandomNormal(stddev=self.frequency, seed=self.seed)
        angle = keras.initializers.RandomUniform(0, 6.2832, seed=self.seed + 1)
        self.frequencies = self.add_weight(shape, normal, name="frequencies")
        self.phases = self.add_weight(shape, angle, name="phases")
        self.amplitudes = self.add_weight(shape, keras.initializers.Constant(0.1), name="amplitudes")
        self.gates = self.add_weight(
            (self.members, 1, columns),
            keras.initializers.Constant(1 / self.GATE_SPEED),
            regularizer=keras.regularizers.L1(self.GATE_SPEED * self.sparsity / self.members),
            name="gates",
        )

    def call(self, numbers: Tensor) -> Tensor:
        gates = self.GATE_SPEED * self.gates
        angles = ops.concatenate([numbers] * self.waves, axis=-1) * self.frequencies + self.phases
        heights = self.amplitudes * ops.concatenate([gates] * self.waves, axis=-1)
        return ops.concatenate([gates * numbers, heights * ops.sin(angles)], axis=-1)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], (1 + self.waves) * int(input_shape[-1] or 0))


@register
class MemberEmbedding(keras.layers.Layer):
    """Each member's vectors for category codes: `[members, rows, columns]` to `[..., columns * size]`."""

    def __init__(self, members: int, codes: int, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.members, self.codes, self.size = members, codes, size

    def build(self, input_shape: Shape) -> None:
        # Zeros: a category that a member never saw then says nothing.
        self.vectors = self.add_weight((self.members * self.codes, self.size), "zeros", name="vectors")

    def call(self, codes: Tensor) -> Tensor:
        offsets = ops.reshape(ops.arange(self.members) * self.codes, (-1, 1, 1))
        vectors = ops.take(self.vectors, ops.cast(codes, "int32") + offsets, axis=0)
        return ops.reshape(vectors, (self.members, -1, codes.shape[-1] * self.size))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], int(input_shape[-1] or 0) * self.size)


@register
class ResidualShape(keras.layers.Layer):
    """Turns normal noise `[draws, outputs]` into residuals with fixed margins and a Gaussian copula.

    `quantiles` `[outputs, KNOTS]` holds each output's residual at evenly spaced normal scores from `-REACH`
    to `REACH`. Between and beyond them the map is linear.
    """

    KNOTS = 65
    REACH = 4.0

    @classmethod
    def make_scores(cls) -> np.ndarray:
        """Returns the `[KNOTS]` normal scores at which `quantiles` stand."""
        return np.linspace(-cls.REACH, cls.REACH, cls.KNOTS)

    def build(self, input_shape: Shape) -> None:
        outputs = input_shape[-1]
        self.mixing = self.add_weight((outputs, outputs), "identity", trainable=False, name="mixing")
        self.quantiles = self.add_weight((outputs, self.KNOTS), "zeros", trainable=False, name="quantiles")

    def call(self, noise: Tensor) -> Tensor:
        outputs = noise.shape[-1]
        scores = ops.matmul(noise, self.mixing) if outputs > 1 else noise
        position = (scores + self.REACH) * ((self.KNOTS - 1) / (2 * self.REACH))
        knot = ops.clip(ops.floor(position), 0, self.KNOTS - 2)
        index = ops.cast(knot, "int32") + ops.arange(outputs) * self.KNOTS
        table = ops.reshape(self.quantiles, (-1,))
        # One look-up of pairs costs half as much as two of numbers.
        pairs = ops.take(ops.stack([table[:-1], table[1:] - table[:-1]], axis=1), ops.reshape(index, (-1,)), axis=0)
        below, rise = (ops.reshape(pairs[:, column], (-1, outputs)) for column in range(2))
        return below + (position - knot) * rise

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
