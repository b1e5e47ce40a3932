"""Wide 3 by 3 convolutions of small images in a third of the multiplications, by Toom-Cook (Lavin and Gray, 2016).

A row of pixels and a row of the kernel are polynomials. Both are evaluated at a few points, multiplied there, and
interpolated back. Each stage is a plain matrix product, so the gradients need no code and save as much.
"""

import keras
import numpy as np
from keras import layers, ops

from cganuc_tf.networks.compact import COMPACT
from cganuc_tf.networks.layers import Shape, Tensor

LONGEST_TILE = 7  # rounding errors are then about 1e-5 of the result, and double with each further pixel
# Beyond these, the transforms cost more than they save.
LARGEST_SIDE = 16
FEWEST_FILTERS = 128


def transforms(side: int, kept: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The matrices `[points, side]`, `[points, 3]` and `[kept, points]` for a row of pixels with a zero at each end.

    The first `kept` results are `back @ ((of_pixels @ row) * (of_kernel @ kernel))`.
    """
    tiles = -(-kept // LONGEST_TILE)
    tile = -(-kept // tiles)
    # Points spread evenly round the projective line, infinity among them, round least.
    slopes = np.tan(np.pi * (np.arange(1, tile + 2) / (tile + 2) - 0.5))
    points = np.sign(slopes) * np.abs(slopes) ** 0.8

    def evaluating(terms: int) -> np.ndarray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    of_tile = np.linalg.inv(evaluating(tile + 2)).T
    of_pixels = np.vstack([of_tile @ np.eye(tile + 2, side, index * tile - 1) for index in range(tiles)])
    return of_pixels, np.tile(evaluating(3), (tiles, 1)), np.kron(np.eye(tiles), evaluating(tile).T)[:kept]


class ToomCook(keras.layers.Layer):
    """Gives the first `kept` rows and columns of a `Conv2D`'s result, with that layer's own kernel."""

    def __init__(self, convolution: layers.Conv2D, kept: int) -> None:
        super().__init__(name=convolution.name)
        self.convolution, self.kept = convolution, kept

    def call(self, images: Tensor) -> Tensor:
        side, (*_, channels, filters) = images.shape[1], self.convolution.kernel.shape
        of_pixels, of_kernel, back = (each.astype(np.float32) for each in transforms(side, self.kept))
        places = len(of_pixels) ** 2
        planes = _swap_leading(ops.reshape(images, (-1, side**2, channels)))
        kernels = ops.matmul(np.kron(of_kernel, of_kernel), ops.reshape(self.convolution.kernel, (9, -1)))
        products = ops.matmul(
            ops.reshape(_along_both_sides(of_pixels, planes), (places, -1, channels)),
            ops.reshape(kernels, (places, channels, filters)),
        )
        planes = ops.reshape(_along_both_sides(back, products), (self.kept**2, -1, filters))
        return ops.reshape(_swap_leading(planes), (-1, self.kept, self.kept, filters))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.kept, self.kept, self.convolution.filters)


def _swap_leading(x: Tensor) -> Tensor:
    return ops.transpose(x, (1, 0, 2))


def _along_both_sides(matrix: np.ndarray, planes: Tensor) -> Tensor:
    """Applies `[new, side]` to the rows and the columns of `[side * side, ...]`."""
    new, side = matrix.shape
    by_row = ops.matmul(matrix, ops.reshape(planes, (side, -1)))
    return ops.matmul(np.tile(matrix, (new, 1, 1)), ops.reshape(by_row, (new, side, -1)))


def with_toom_cook(network: keras.Model) -> keras.Model:
    """The same function of the same variables, faster on a CPU. Any network but a compact one comes back as it is."""
    if not network.name.endswith(COMPACT):
        return network
    pooled = {id(layer.input) for layer in network.layers if isinstance(layer, layers.MaxPooling2D)}

    def faster(layer: keras.Layer) -> keras.Layer:
        if isinstance(layer, keras.Model):
            return with_toom_cook(layer)
        if not isinstance(layer, layers.Conv2D) or layer.filters < FEWEST_FILTERS:
            return layer
        side = layer.output.shape[1]
        kept = side - side % 2 if id(layer.output) in pooled else side  # pooling drops an odd row
        return ToomCook(layer, kept) if side <= LARGEST_SIDE else layer

    return keras.models.clone_model(network, clone_function=faster)
