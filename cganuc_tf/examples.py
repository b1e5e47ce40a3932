"""Training rows as the networks see them, whatever kind of data they came from."""

from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np


@dataclass(frozen=True)
class Layout:
    """What the input columns are. They come in this order.

    Attributes:
        numbers: How many are standardised numbers.
        flags: How many are used as they are, such as one-hot columns.
        codes: How many are category codes, which get embeddings.
        vocabulary: The codes of all those columns together are below this.
    """

    numbers: int
    flags: int = 0
    codes: int = 0
    vocabulary: int = 0

    @property
    def width(self) -> int:
        return self.numbers + self.flags + self.codes


class MoreRows(Protocol):
    """Training rows that stay on disk, in `blocks` random parts of about one size."""

    @property
    def rows(self) -> int: ...

    @property
    def blocks(self) -> int: ...

    def block(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """One part's inputs and targets, encoded as those of `Examples` are. The same at every call."""


@dataclass(frozen=True)
class Examples:
    """Encoded rows.

    Attributes:
        inputs: float32 `[rows, layout.width]`.
        targets: float32 `[rows, outputs]` near unit scale, or one-hot classes.
        weights: float32 `[rows]` with mean 1.
        groups: `[rows]` integers from 0. Rows of one group, such as duplicates or neighbouring days, are
            held out together.
        layout: What the inputs are.
        are_classes: Whether the targets are one-hot.
        more: Further rows, which only the feature network trains on, and which are never held out.
        share_shocks: Whether each group is many rows that move together, so that every group is needed to calibrate.
        point_mass_outputs: The outputs that have a point mass. For the feature network, their targets are NaN there.
            For the GAN, they are normal scores.
    """

    inputs: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    groups: np.ndarray
    layout: Layout
    are_classes: bool = False
    more: MoreRows | None = None
    share_shocks: bool = False
    point_mass_outputs: tuple[int, ...] = ()

    @property
    def total_rows(self) -> int:
        return len(self.inputs) + (self.more.rows if self.more else 0)

    def write(self, path: Path) -> None:
        arrays: dict[str, Any] = vars(self) | {"layout": astuple(self.layout)}
        del arrays["more"], arrays["share_shocks"]  # the feature network's alone
        np.savez(path, **arrays)

    @classmethod
    def read(cls, path: Path) -> Self:
        with np.load(path) as stored:
            arrays: dict[str, Any] = dict(stored)
        return cls(
            layout=Layout(*arrays.pop("layout").tolist()),
            are_classes=bool(arrays.pop("are_classes")),
            point_mass_outputs=tuple(arrays.pop("point_mass_outputs").tolist()),
            **arrays,
        )
