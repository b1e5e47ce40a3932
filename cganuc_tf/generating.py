"""Runs a generator over many rows and draws, in pieces that suit the processor's cache and bound the memory."""

from collections.abc import Callable

import keras
import tensorflow as tf

from cganuc_tf.networks.calibrated_gan import shape_layer, untrained_shape
from cganuc_tf.noise import make_row_noise

DRAWS_IN_CACHE = 32_768  # smaller pieces wait for threads, and larger ones fall out of the cache
NOISE_AT_ONCE = 2**22  # bounds the memory; many pieces' noise is gathered before the layers run

type Sampler = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # noise `[count, rows, size]` and features to draws


def generate(
    generator: keras.Model,
    features: tf.Tensor,
    row_keys: tf.Tensor,
    count: tf.Tensor,
    seed: tf.Tensor,
    is_shuffled: tf.Tensor | bool = True,
) -> tf.Tensor:
    """Returns `[rows, count, outputs]` draws. The last four arguments are those of `make_row_noise`."""
    outputs, noise_size = generator.outputs[0].shape[-1], generator.inputs[0].shape[-1]
    with tf.init_scope():
        shape, is_untrained = shape_layer(generator), untrained_shape(generator) is not None
        mixing = None if shape is None else shape.mixing.numpy()
    if shape is None:
        sample = _layer_by_layer(generator, outputs)
    elif is_untrained:  # it gives the same draws without its other layers
        noise_size, sample = outputs, _layer_by_layer(lambda inputs: shape(inputs[0]), outputs)
    else:
        sample = _with_row_kernels(generator, outputs)
    noise = make_row_noise(row_keys, noise_size, count, seed, mixing, is_shuffled)

    def sample_rows(rows: slice) -> tf.Tensor:
        return sample(noise.gather_rows(rows), features[rows])

    return _in_pieces(sample_rows, tf.shape(features)[0], NOISE_AT_ONCE // noise_size // count, outputs, side_by_side=1)


def _layer_by_layer(network: Callable[[list[tf.Tensor]], tf.Tensor], outputs: int) -> Sampler:
    def sample(noise: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
        count = tf.shape(noise)[0]

        def draws(rows: slice) -> tf.Tensor:
            return _by_row(network([_flat(noise[:, rows]), features[rows]]), count)

        return _in_pieces(draws, tf.shape(features)[0], DRAWS_IN_CACHE // count, outputs)

    return sample


def _with_row_kernels(generator: keras.Model, outputs: int) -> Sampler:
    """Folds a row's encoding and shift into the first layer's kernel, which saves passes over the widest tensor.

    The rest is the generator's own graph, cut before and after that layer.
    """
    first, projection, change = map(generator.get_layer, ("first_dense", "first_projection", "change"))
    modulation = keras.Function(generator.inputs[1], projection.input[1:])
    trunk = keras.Function(projection.output, change.output)
    rest = keras.Function([*generator.inputs, change.output], generator.outputs[0])

    def sample(noise: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
        count, (encoding, shift) = tf.shape(noise)[0], modulation(features)
        columns = tf.pad(tf.transpose(noise, (1, 2, 0)), [[0, 0], [0, 1], [0, 0]], constant_values=1)  # for the bias

        def changes(rows: slice) -> tf.Tensor:
            scale = encoding[rows, None]
            kernels = tf.concat([scale * first.kernel, scale * first.bias + shift[rows, None]], axis=1)
            return tf.reshape(trunk(_flat(tf.matmul(columns[rows], kernels, transpose_a=True))), (-1, count, outputs))

        changed = _in_pieces(changes, tf.shape(features)[0], DRAWS_IN_CACHE // (count + noise.shape[2]), outputs)
        return _by_row(rest([_flat(noise), features, _flat(tf.transpose(changed, (1, 0, 2)))]), count)

    return sample


def _flat(values: tf.Tensor) -> tf.Tensor:
    return tf.reshape(values, (-1, values.shape[-1]))


def _by_row(draw_by_draw: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    return tf.transpose(tf.reshape(draw_by_draw, (count, -1, draw_by_draw.shape[-1])), (1, 0, 2))


def _in_pieces(
    function: Callable[[slice], tf.Tensor], rows: tf.Tensor, size: tf.Tensor, outputs: int, side_by_side: int = 4
) -> tf.Tensor:
    """Joins `function` over slices of `size` rows, or of one."""
    size = tf.maximum(size, 1)
    pieces = (rows + size - 1) // size
    results = tf.TensorArray(tf.float32, pieces, infer_shape=False, element_shape=(None, None, outputs))
    _, results = tf.while_loop(
        lambda piece, _: piece < pieces,
        lambda piece, done: (piece + 1, done.write(piece, function(slice(piece * size, (piece + 1) * size)))),
        (0, results),
        parallel_iterations=side_by_side,
    )
    return results.concat()
