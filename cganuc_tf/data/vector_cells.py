"""Expands a column of numeric vectors into the scalar columns `name[0]`, `name[1]` and so on."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from cganuc_tf.data.cells import is_missing, sample
from cganuc_tf.errors import UserError

# As JSON, Python, NumPy and PostgreSQL print them. Parentheses need ", " since (1,234) is a negative amount.
_ELEMENT = r"(?:np\.\w+\()?(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|-?inf|nan|NaN|null|NULL|None|\.\.\.)\)?"
_ELEMENTS = rf"[\s\[\]]*{_ELEMENT}(?:[\s,;\[\]]+{_ELEMENT})*[\s,\[\]]*"
_VECTOR = rf"\[{_ELEMENTS}\]|\{{{_ELEMENTS}\}}|\({_ELEMENT}(?:, {_ELEMENT})+\)"
_ELEMENT_NAME = re.compile(r"(.+)\[(\d+)\]", re.DOTALL)
_SNIFFED_CELL_COUNT = 50  # A cell can hold thousands of numbers.


def find_vector_lengths(column_names: Iterable[str]) -> dict[str, int]:
    """Returns the length of each vector column that would expand into some of `column_names`."""
    lengths: dict[str, int] = {}
    for match in filter(None, map(_ELEMENT_NAME.fullmatch, column_names)):
        lengths[match[1]] = max(lengths.get(match[1], 0), int(match[2]) + 1)
    return lengths


def make_element_names(name: object, length: int) -> list[str]:
    """Returns the names of a vector column's scalar columns."""
    return [f"{name}[{index}]" for index in range(length)]


def holds_vectors(cells: pd.Series) -> bool:
    """Tells whether the column has arrays, lists or tuples, or mostly text that spells numeric ones."""
    if cells.dtype.kind not in "OU" or isinstance(cells.dtype, pd.CategoricalDtype):
        return False
    present = sample(cells.dropna() if cells.hasnans else cells, _SNIFFED_CELL_COUNT).tolist()
    if any(map(_is_sequence_type, set(map(type, cells if cells.dtype == object else present)))):
        return True
    if not any(isinstance(cell, str) and cell.startswith(("[", "(", "{")) for cell in present):
        return False
    text = pd.Series(present, dtype="str").str.strip()
    return bool(text[~is_missing(text) & (text != "[]")].str.fullmatch(_VECTOR).mean() > 0.5)


def measure_first_vector(cells: pd.Series) -> int:
    """Returns the length of the first non-empty vector in a column that `holds_vectors`."""
    vectors = _split_text(cells) if pd.api.types.infer_dtype(cells) == "string" else cells
    return next((len(vector) for vector in vectors if _is_sequence_type(type(vector)) and len(vector)), 1)


def expand_vectors(cells: pd.Series, source: object, length: int | None = None, unit: str = "row") -> pd.DataFrame:
    """Returns a float64 column for each element. A missing cell gives NaN in all of them.

    Args:
        cells: Sequences of numbers, or their text, named after the column.
        source: The file or argument, for messages.
        length: The required length; by default, that of the first vector.
        unit: What the index of `cells` counts, for messages.

    Raises:
        UserError: A cell is nested, has another length, or holds something other than finite numbers.
    """

    def make_error(position: int, problem: str) -> UserError:
        return UserError(
            f"{source}, {unit} {cells.index[position]}, column {cells.name!r}: {str(cells.iloc[position])[:60]!r} "
            f"{problem}. A column of vectors needs flat lists of numbers, all of one length. "
            "Correct the cell, or leave the column out."
        )

    is_present = cells.notna().to_numpy(copy=True)
    if is_text := pd.api.types.infer_dtype(cells) == "string":
        is_present &= ~is_missing(cells.astype("str")).to_numpy()
    positions, present = np.flatnonzero(is_present).tolist(), cells[is_present]
    rows = []
    for position, vector in zip(positions, _split_text(present) if is_text else present, strict=True):
        try:
            row = np.asarray(vector, np.float64)
        except TypeError, ValueError:
            raise make_error(position, "is nested or has an element that is not a number") from None
        if row.ndim != 1:
            raise make_error(position, "is nested" if row.ndim > 1 else "is not a vector")
        if not row.size:
            raise make_error(position, "is empty")
        if len(row) != (length := length or len(row)):
            raise make_error(position, f"has {len(row)} element(s), and {length} are expected")
        rows.append(row)
    values = np.full((len(cells), length or 0), np.nan)
    if rows:
        values[positions] = rows
    if (is_infinite := np.isinf(values).any(axis=1)).any():
        raise make_error(int(is_infinite.argmax()), "has an infinite element")
    return pd.DataFrame(values, cells.index, make_element_names(cells.name, values.shape[1]), copy=False)


def check_unique_names(names: Iterable[str], source: object) -> None:
    """Refuses a table that has both a vector column `x` and a column `x[0]`."""
    if (index := pd.Index(list(names))).has_duplicates:
        raise UserError(f"{source}: a vector's element and a column are both named {index[index.duplicated()][0]!r}.")


def _is_sequence_type(cell_type: type) -> bool:
    return issubclass(cell_type, list | tuple) or (
        hasattr(cell_type, "__array__") and hasattr(cell_type, "__len__") and not issubclass(cell_type, str | bytes)
    )


def _split_text(cells: pd.Series) -> Iterable[list[str] | str]:
    """Yields the elements of each cell. Those of a nested or malformed cell do not convert to numbers."""
    text = cells.astype("str").str.strip().str.replace(r"np\.\w+\(([^)]*)\)", r"\1", regex=True)
    text = text.str.replace("null|NULL|None", "nan", regex=True)
    for cell in text:
        is_enclosed = cell[:1] + cell[-1:] in ("[]", "()", "{}")
        yield _split_elements(cell[1:-1]) if is_enclosed else cell


def _split_elements(text: str) -> list[str]:
    # With semicolons, a comma may be a decimal mark or may make a matrix, so it is left to be refused.
    separator = ";" if ";" in text else "," if "," in text else None
    return text.removesuffix(",").split(separator)
