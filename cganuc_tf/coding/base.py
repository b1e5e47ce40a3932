"""What each kind of data gives to the shared predictor."""

from typing import Any, ClassVar, NamedTuple, Protocol, Self

import tensorflow as tf

type Raw = dict[str, tf.Tensor]


class Encoded(NamedTuple):
    """Rows as the feature network takes them.

    Attributes:
        inputs: float32 `[rows, inputs]`.
        strangeness: float32 `[rows, 1]`: 0 among the training rows, rising to 1 far from them.
        identity: `[rows, ...]` of any type, equal for equal raw rows. It settles each row's noise.
    """

    inputs: tf.Tensor
    strangeness: tf.Tensor
    identity: tf.Tensor


class Coding(Protocol):
    """A frozen dataclass of JSON values, fitted on the training rows."""

    kind: ClassVar[str]

    @property
    def classes(self) -> list[Any] | None:
        """The labels in the order of the probabilities; None for numbers."""

    @property
    def resolution(self) -> list[float]:
        """For each output, the width that equal draws count as having in their entropy."""

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self: ...

    def signature(self) -> dict[str, tf.TensorSpec]:
        """The raw inputs."""

    def schema(self) -> dict[str, Any]:
        """What a caller of the SavedModel must know of the inputs and outputs."""

    def encode(self, raw: Raw) -> Encoded: ...

    def decode(self, generated: tf.Tensor, raw: Raw) -> tf.Tensor:
        """`[rows, draws, outputs]` from the networks' units to the user's."""
