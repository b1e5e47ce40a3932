"""A table's columns as the graph takes them: float64 with NaN for missing, or text with "" for missing."""

import keyword
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cganuc_tf.errors import UserError

RESERVED_NAMES = {"seed", "num_draws", "self", "name", "args", "kwargs"}
_KINDS = {
    "boolean": "boolean",
    **dict.fromkeys(["floating", "integer", "mixed-integer-float", "decimal", "empty"], "number"),
    **dict.fromkeys(["timedelta64", "timedelta"], "number"),
    **dict.fromkeys(["datetime64", "datetime", "date", "period"], "date"),
}


@dataclass(frozen=True)
class Column:
    """One input of a table model.

    Attributes:
        name: As the user wrote it.
        input: Its name in the SavedModel's signatures.
        kind: "number", "boolean" (0 or 1), "date" (seconds since 1970, by the clock as written) or "text".
    """

    name: str
    input: str
    kind: str

    def values(self, cells: pd.Series) -> np.ndarray:
        """`[rows]` raw inputs."""
        if self.kind == "text":
            return _text(cells)
        try:
            numbers = _seconds(cells) if self.kind == "date" else _numbers(cells)
        except (TypeError, ValueError) as error:
            raise UserError(f"Column {self.name!r} must hold {self.kind}s, as in training: {error}") from None
        if (infinite := np.isinf(numbers)).any():
            raise UserError(
                f"Column {self.name!r}, row {cells.index[infinite.argmax()]}: the value is infinite (inf). "
                "Replace it, or leave it empty."
            )
        return numbers


def find_columns(frame: pd.DataFrame) -> list[Column]:
    """Names and types the columns, sorted by name so that their order in the table changes nothing."""
    names = sorted(frame.columns)
    kinds = [_KINDS.get(pd.api.types.infer_dtype(frame[name]), "text") for name in names]
    return [Column(*each) for each in zip(names, safe_names(names), kinds, strict=True)]


def safe_names(names: Iterable[str]) -> list[str]:
    """Distinct lower-case ASCII identifiers: `Größe` gives `grosse`, and `seed` gives `seed_2`."""
    safe: dict[str, None] = {}
    for name in names:
        letters = unicodedata.normalize("NFKD", name.casefold()).encode("ascii", "ignore").decode()
        stem = re.sub(r"[^a-z0-9]+", "_", letters).strip("_")
        stem = stem if stem[:1].isalpha() else f"column_{stem}".rstrip("_")
        candidate, copy = stem, 1
        while candidate in safe or candidate in RESERVED_NAMES or keyword.iskeyword(candidate):
            copy += 1
            candidate = f"{stem}_{copy}"
        safe[candidate] = None
    return list(safe)


def _numbers(cells: pd.Series) -> np.ndarray:
    if cells.dtype.kind in "Mc":
        raise TypeError(f"got {cells.dtype}")
    if cells.dtype.kind == "m" or pd.api.types.infer_dtype(cells) == "timedelta":
        cells = pd.to_timedelta(cells).dt.total_seconds()
    return cells.to_numpy(np.float64, na_value=np.nan)


def _seconds(cells: pd.Series) -> np.ndarray:
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    if cells.dtype.kind in "fiu" and cells.notna().any():
        raise TypeError("got numbers")
    # Any other spelling could be read day first or month first; `read_table` settles that for files.
    moments = pd.to_datetime(cells, format="ISO8601").dt.tz_localize(None)
    return (moments - pd.Timestamp(0).as_unit("s")).dt.total_seconds().to_numpy(np.float64)


def _text(cells: pd.Series) -> np.ndarray:
    is_hashable = cells.dtype != object or cells.map(pd.api.types.is_hashable).all()
    codes, distinct = pd.factorize(cells if is_hashable else cells.astype("str"))
    # A missing value turns the code 7 into 7.0, and it is still the same code.
    spelled = [str(int(each)) if isinstance(each, float) and each.is_integer() else str(each) for each in distinct]
    return np.array([*spelled, ""], dtype=object)[codes]
