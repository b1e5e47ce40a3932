"""Reads fields of a binary file inside a graph."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import tensorflow as tf

type Integers = tf.Tensor | np.ndarray | int


@dataclass(frozen=True)
class FileBytes:
    """A scalar string `content`, and its `index` in the request for error messages.

    An offset may be a scalar or a vector. Bytes past the end are absent from strings, and are 0 in integers.
    """

    content: tf.Tensor
    index: tf.Tensor

    def get_size(self) -> tf.Tensor:
        return tf.cast(tf.strings.length(self.content), tf.int64)

    def read_string(self, offset: Integers, length: Integers) -> tf.Tensor:
        start = tf.minimum(tf.cast(offset, tf.int64), self.get_size())
        return tf.strings.substr(self.content, start, tf.zeros_like(start) + tf.cast(length, tf.int64))

    def read_uint(self, offset: Integers, length: int, *, little_endian: tf.Tensor | bool = False) -> tf.Tensor:
        """Returns the unsigned integer of `length` bytes as int64."""
        digits = tf.io.decode_raw(self.read_string(offset, length), tf.uint8, fixed_length=length)
        weights = 256 ** np.arange(length, dtype=np.int64)
        if little_endian is not True:
            weights = weights[::-1] if little_endian is False else tf.where(little_endian, weights, weights[::-1])
        return tf.reduce_sum(tf.cast(digits, tf.int64) * weights, axis=-1)

    def read_fields(
        self, base: Integers, offsets: list[int], length: int, *, little_endian: tf.Tensor | bool = False
    ) -> list[tf.Tensor]:
        """Returns a scalar `read_uint` for each of `offsets` after `base`."""
        values = self.read_uint(base + np.array(offsets, np.int64), length, little_endian=little_endian)
        return tf.unstack(values, len(offsets))

    def has_string(self, offset: Integers, expected: bytes) -> tf.Tensor:
        return self.read_string(offset, len(expected)) == expected

    def follow_offsets(self, start: Integers, get_next_offset: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
        """Returns the `[records]` offsets from `start` to the end of the file. `get_next_offset` must advance."""
        size = self.get_size()
        _, offsets = tf.while_loop(
            lambda offset, _: offset < size,
            lambda offset, offsets: (get_next_offset(offset), offsets.write(offsets.size(), offset)),
            (tf.cast(start, tf.int64), tf.TensorArray(tf.int64, 0, dynamic_size=True, element_shape=())),
        )
        return offsets.stack()

    def require(self, condition: tf.Tensor, problem: str) -> Self:
        """Returns the file for use after the check. A false `condition` raises `InvalidArgumentError`."""
        message = tf.strings.join(["files[", tf.strings.as_string(self.index), f"] {problem}"])
        with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=[message])]):
            return replace(self, content=tf.identity(self.content))


def match_any(values: tf.Tensor, candidates: list) -> tf.Tensor:
    """Returns whether each of `values` is among `candidates`."""
    return tf.reduce_any(values[..., None] == tf.constant(candidates, values.dtype), axis=-1)


def select_last(values: tf.Tensor, mask: tf.Tensor, default: int | bytes) -> tf.Tensor:
    """Returns the last of `[records]` `values` where `mask` is true, or `default`."""
    return tf.concat([tf.constant([default], values.dtype), tf.gather(values, tf.where(mask)[:, 0])], 0)[-1]


def join_bytes(values: tf.Tensor) -> tf.Tensor:
    """Returns the string of `[length]` byte `values`."""
    return tf.strings.reduce_join(tf.gather([bytes([value]) for value in range(256)], values))
