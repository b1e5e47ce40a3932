"""What the parsers of numbers and dates share: missing values, samples and the wording of errors."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from cganuc_tf.errors import UserError

_MISSING_MARKS = ["", ".", "-", "--", "\u2013", "\u2014", "?"]
_MISSING_WORDS = ["na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"]
_SAMPLE_CELLS = 1000


def is_missing(cells: pd.Series) -> pd.Series:
    """Marks the cells that stand for no value in a column of numbers or dates."""
    return cells.str.lower().isin(_MISSING_MARKS + _MISSING_WORDS)


def sample(cells: pd.Series, cell_count: int = _SAMPLE_CELLS) -> pd.Series:
    """Takes cells spread evenly over the column, enough to tell what it holds."""
    return cells.iloc[:: max(1, len(cells) // cell_count)]


def cell_error(source: Path | str, cells: pd.Series, faulty: pd.Series, problem: str) -> UserError:
    """Builds the error for the first faulty cell of a named column that is indexed by line, or by "row"."""
    line, unit = faulty.idxmax(), "row" if cells.index.name == "row" else "line"
    return UserError(f"{source}, {unit} {line}, column {cells.name!r}: {str(cells[line])[:60]!r} {problem}")


def listing(names: Iterable[object], most: int = 20) -> str:
    """Joins names for a message, cutting a long list short."""
    shown = [str(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")
