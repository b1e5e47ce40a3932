"""The NumPy formats that the TensorFlow scripts and the JAX scripts share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

MAX_COMPARED_VALUES = 20_000  # of each weight tensor; bounds the size of the DenseNet's reference


def write_arrays(path: Path, arrays: Sequence[Any]) -> None:
    np.savez(path, *arrays)


def read_arrays(path: Path) -> list[np.ndarray]:
    with np.load(path) as archive:
        return [archive[f"arr_{index}"] for index in range(len(archive))]


def flatten_weights(state: Sequence[Any], indices: Sequence[int]) -> np.ndarray:
    """Concatenates the first `MAX_COMPARED_VALUES` values of each array of `state` at `indices`."""
    return np.concatenate([np.asarray(state[index]).ravel()[:MAX_COMPARED_VALUES] for index in indices])
