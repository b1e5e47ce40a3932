"""Turns a column of text into numbers, with one decimal mark for the whole column."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cganuc_tf.data.cells import cell_error, is_missing, sample

_UNIT = "(?:(?:US|R|C|A|HK)?\\$|[€£¥₹₩₽₺%]|zł|USD|EUR|GBP|CHF)"
_GAP = "[ '\u2019\u00a0\u202f\u2009]"
_THOUSANDS_OR_DECIMALS = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_PLAIN = r"-?(?:[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?|inf)"
_NUMBER_START = re.compile(rf"(?:\W|{_UNIT})*\d")
_MARK_NAMES = {".": "point", ",": "comma"}


def _number_pattern(decimal: str) -> str:
    group = f"(?:[{',' if decimal == '.' else '.'}]|{_GAP})"
    indian = f"[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}"  # 12,34,567
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|{indian})"
    return f"[-+]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


def _bare(cells: pd.Series) -> pd.Series:
    """Drops currency and percent signs, and writes each kind of minus as a leading hyphen."""
    if not cells.str.contains(f"{_UNIT}|[(\u2212\u2013]|-$").any():
        return cells
    for pattern, replacement in (
        ("[\u2212\u2013]", "-"),
        (f"^([-+(]?){_UNIT}{_GAP}?", r"\1"),
        (f"{_GAP}?{_UNIT}([-)]?)$", r"\1"),
        (r"^\((.*)\)$", r"-\1"),
        ("^(.+)-$", r"-\1"),
    ):
        cells = cells.str.replace(pattern, replacement, regex=True)
    return cells


def _fits(bare: pd.Series) -> dict[str, pd.Series]:
    return {mark: bare.str.fullmatch(_number_pattern(mark)) for mark in _MARK_NAMES}


def are_plain_numbers(cells: pd.Series) -> bool:
    """Tells whether all cells are written as programs write numbers, which spares the slower checks."""
    return bool(cells.str.fullmatch(_PLAIN).all())


def may_hold_numbers(cells: Iterable[object]) -> bool:
    """Tells whether any cell starts like a number. It rules out a column of words faster than `looks_like_number`."""
    return any(_NUMBER_START.match(str(cell)) for cell in cells)


def looks_like_number(cells: pd.Series) -> pd.Series:
    """Marks the cells that are numbers under either decimal mark."""
    if are_plain_numbers(cells):
        return pd.Series(True, cells.index)
    fits = _fits(_bare(cells))
    return fits["."] | fits[","]


def shown_decimal(cells: pd.Series) -> str | None:
    """Returns the decimal mark under which more of the cells are numbers, if there is one."""
    fits = _fits(_bare(cells))
    lead = int(fits["."].sum()) - int(fits[","].sum())
    return "." if lead > 0 else "," if lead < 0 else None


def parse_numbers(
    cells: pd.Series,
    source: Path | str,
    *,
    decimal: str | None,
    usual_decimal: Callable[[str], str | None],
    remedy: str,
) -> pd.Series:
    """Reads a column as float64; missing cells become NaN.

    Args:
        cells: Trimmed text, named after its column and indexed by line.
        source: The file, for messages.
        decimal: The decimal mark, if the user gave one.
        usual_decimal: Asked when the column reads both ways (1.234). Given the mark that the column
            holds, it returns the file's decimal mark, or None.
        remedy: What to tell the user about a cell that is no number.

    Raises:
        UserError: A cell is not a finite number, or the decimal mark cannot be told.
    """
    written = cells[~is_missing(cells)]
    numbers = None
    if decimal != "," and are_plain_numbers(sample(written)):
        with suppress(pa.ArrowInvalid):
            numbers = _to_float(written)
    if numbers is None or (decimal is None and _may_be_grouped(written)):
        numbers = _parse_formatted(written, source, decimal, usual_decimal, remedy)
    if not np.isfinite(numbers).all():
        raise cell_error(source, cells, ~np.isfinite(numbers), f"is not a finite number. {remedy}")
    return numbers.reindex(cells.index)


def _to_float(plain: pd.Series) -> pd.Series:
    values = pa.array(plain).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return pd.Series(values, plain.index, name=plain.name)


def _may_be_grouped(plain: pd.Series) -> bool:
    """Tells whether every point in the column could stand between thousands."""
    pointed = plain[plain.str.contains(".", regex=False)]
    return len(pointed) > 0 and bool(sample(pointed).str.fullmatch(_THOUSANDS_OR_DECIMALS).all())


def _parse_formatted(
    written: pd.Series,
    source: Path | str,
    decimal: str | None,
    usual_decimal: Callable[[str], str | None],
    remedy: str,
) -> pd.Series:
    bare = _bare(written)
    fits = _fits(bare)
    if not (is_number := fits["."] | fits[","]).all():
        raise cell_error(source, written, ~is_number, f"is not a number. {remedy}")
    _check_one_unit(written, source)
    if decimal is None and fits["."].all() and fits[","].all():
        marked = bare.str.fullmatch(_THOUSANDS_OR_DECIMALS)
        decimal = usual_decimal(bare[marked].iloc[0][-4]) if marked.any() else "."
        if decimal is None:
            problem = "could have decimals or a thousands mark. Give the decimal mark: --decimal . or --decimal ,"
            raise cell_error(source, written, marked, problem)
    decimal = decimal or max(fits, key=lambda mark: fits[mark].sum())
    if not fits[decimal].all():
        problem = f"does not fit the column's decimal {_MARK_NAMES[decimal]}. Correct it, or check --decimal."
        raise cell_error(source, written, ~fits[decimal], problem)
    return _to_float(bare.str.replace(f"[^-+0-9eE{decimal}]", "", regex=True).str.replace(decimal, "."))


def _check_one_unit(written: pd.Series, source: Path | str) -> None:
    """Refuses $5 beside €5, and 5% beside 0.05: dropping the sign would put them on one scale."""
    signed = written.str.contains(_UNIT)
    if not signed.any():
        return
    units = written[signed].str.replace(f"^.*?({_UNIT}).*$", r"\1", regex=True)
    differs = (units != units.iloc[0]).reindex(written.index, fill_value=False)
    if units.iloc[0] == "%":
        differs |= ~signed & written.str.contains("[1-9]")
    if differs.any():
        raise cell_error(source, written, differs, f"is not in {units.iloc[0]} like the rest. Use one unit.")
