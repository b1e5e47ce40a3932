"""The nine UCI regression sets and their standard splits, for the product and its peers alike."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

# How many of each set's standard splits are run: all 20 for the small sets.
SPLITS = {
    "yacht": 20,
    "boston": 20,
    "energy": 20,
    "concrete": 20,
    "wine": 20,
    "kin8nm": 2,
    "power": 2,
    "protein": 1,
    "naval": 1,
}
RESULTS = Path(__file__).with_name("results")


class Split(NamedTuple):
    number: int
    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray


def splits(folder: Path, name: str) -> Iterator[Split]:
    """Reads `NAME.csv` (target last) and `NAME.splits.json` (`{"test": [rows, ...]}`)."""
    table = np.loadtxt(folder / f"{name}.csv", delimiter=",", skiprows=1)
    tests = json.loads((folder / f"{name}.splits.json").read_text())["test"]
    for number, rows in enumerate(tests[: SPLITS[name]]):
        train, test = np.delete(table, rows, axis=0), table[rows]
        yield Split(number, train[:, :-1], train[:, -1], test[:, :-1], test[:, -1])


def result_path(model: str, name: str, split: Split) -> Path:
    """Where a model's draws `[rows, draws]` for one split are kept, so that a long run can resume."""
    RESULTS.mkdir(exist_ok=True)
    return RESULTS / f"{model}-{name}-{split.number}.npz"
