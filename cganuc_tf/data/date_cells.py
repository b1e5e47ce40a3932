"""Turns a column of text into dates, with one format for the whole column."""

import re
from datetime import date, datetime
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute

from cganuc_tf.data.cells import cell_error, is_missing
from cganuc_tf.errors import UserError

ORDERS = ("ymd", "dmy", "mdy")

# How the months' names begin in English, German, French, Spanish, Portuguese, Italian, Dutch and Polish.
_MONTHS = (
    "jan|jän|ene|gen|sty",
    "feb|fév|fev|lut",
    "mar|mär|mrz|maa|mrt",
    "apr|avr|abr|kwi",
    "may|mai|mag|mei|maj",
    "jun|juin|giu|cze",
    "jul|juil|lug|lip",
    "aug|aoû|aou|ago|sie",
    "sep|set|wrz",
    "oct|okt|out|ott|paź",
    "nov|lis",
    "dec|dez|déc|dic|gru",
)
_MONTH = f"(?:{'|'.join(_MONTHS)})[a-zà-ž]*"
_BETWEEN = "(?:st|nd|rd|th)?(?: de |[-/.,年月년월] ?|\\., | )"
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<first>\d{{4}}|\d\d?|{_MONTH}){_BETWEEN}(?P<second>\d\d?|{_MONTH}){_BETWEEN}(?P<third>\d{{4}}|\d\d?)[日일.]?"
    r"(?:(?:t|,? +)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|[a-z]{3,4})? ?(?:[-+]\d\d?:?(?:\d\d)?)?)?$"
)
# Version numbers and grouped digits have the shape of a date too.
_NOT_A_DATE = r"\d\.\d+\.\d+|\d\d\.\d\.\d\d?|\d+[ ,]\d+[ ,.]\d+"
_COMPACT = r"^((?:18|19|20)\d\d)([01]\d)([0-3]\d)\b"
_COMPACT_WITH_TIME = r"^((?:19|20)\d\d[01]\d[0-3]\d)([0-2]\d)([0-5]\d)(?:[0-5]\d)?$"


def check_date_format(date_format: str | None) -> None:
    """Refuses a format that is neither an order of day, month and year nor a strptime pattern."""
    if date_format is None or date_format in ORDERS:
        return
    try:
        if _strptime(datetime.now().astimezone().strftime(date_format), date_format) and "%" in date_format:
            return
    except ValueError, re.error:
        pass
    raise UserError(f"--date_format is {date_format!r}. Give dmy, mdy, ymd or a pattern such as %d/%m/%Y.")


def looks_like_date(cells: pd.Series, date_format: str | None = None) -> pd.Series:
    """Marks the cells that have the shape of a date, or fit the user's pattern."""
    shaped = pa.compute.match_substring_regex(pa.array(cells.str.lower()), _DATE)
    dated = pd.Series(shaped.to_numpy(zero_copy_only=False), cells.index)
    dated &= ~cells.str.fullmatch(_NOT_A_DATE) | cells.str.fullmatch(r"\d\d?\.\d\d?\.\d{4}")
    return dated | _by_pattern(cells, date_format).notna()


def spell_out_numeric_dates(cells: pd.Series) -> pd.Series:
    """Rewrites 20240131, spreadsheet serial numbers and Unix times, in a column known to hold dates."""
    if cells.str.match(_COMPACT_WITH_TIME).mean() > 0.5:  # A few Unix times have this shape by chance.
        cells = cells.str.replace(_COMPACT_WITH_TIME, r"\1 \2:\3", regex=True)
    cells = cells.str.replace(_COMPACT, r"\1-\2-\3", regex=True)
    for pattern, unit, origin in (
        (r"\d{5}(?:\.\d+)?", "D", "1899-12-30"),
        (r"\d{9,10}", "s", "unix"),
        (r"\d{12,13}", "ms", "unix"),
    ):
        counts = cells[cells.str.fullmatch(pattern)]
        if len(counts) > len(cells) / 2:
            moments = pd.to_datetime(counts.astype(float), unit=unit, origin=origin, errors="coerce")
            return cells.mask(cells.index.isin(counts.index), moments.dt.strftime("%Y-%m-%d %H:%M:%S")).fillna(cells)
    return cells


def parse_dates(cells: pd.Series, source: Path | str, date_format: str | None) -> pd.Series:
    """Reads a column as dates and times as written: a time zone is dropped, not converted.

    Args:
        cells: Trimmed text, named after its column and indexed by line.
        source: The file, for messages.
        date_format: One of `ORDERS` or a strptime pattern, if the user gave one.

    Raises:
        UserError: A cell is no date in the column's format, or day and month cannot be told apart.
    """
    written = cells[~is_missing(cells)]
    distinct = written.drop_duplicates()
    readings = {"pattern": _by_pattern(distinct, date_format)}
    if readings["pattern"].isna().all() and len(distinct):
        parts = _split(distinct)
        readings = {order: _assemble(parts, order) for order in _possible_orders(parts, distinct, date_format)}
    order = max(readings, key=lambda name: readings[name].count())
    dates = readings[order]
    if dates.isna().any():
        problem = "is not a date in the column's format. Correct it, or give the format with --date_format."
        raise cell_error(source, cells, dates.isna(), problem)
    for other_order, other in readings.items():
        if other.notna().all() and (differs := other != dates).any():
            problem = (
                f"could be {dates[differs].iloc[0]:%Y-%m-%d} or {other[differs].iloc[0]:%Y-%m-%d}. "
                f"Say which with --date_format {order} or --date_format {other_order}."
            )
            raise cell_error(source, cells, differs, problem)
    by_text = pd.Series(dates.to_numpy("datetime64[us]"), distinct.array)
    return by_text.reindex(cells.array).set_axis(cells.index).rename(cells.name)


def _strptime(text: str, pattern: str) -> datetime | None:
    try:
        return datetime.strptime(text, pattern).replace(tzinfo=None)
    except ValueError:
        return None


def _by_pattern(cells: pd.Series, date_format: str | None) -> pd.Series:
    # pandas's own parser refuses a column whose UTC offset changes with daylight saving.
    if date_format is None or date_format in ORDERS:
        return pd.Series(pd.NaT, cells.index, dtype="datetime64[us]")
    return pd.Series([_strptime(text, date_format) for text in cells], cells.index, dtype="datetime64[us]")


def _split(cells: pd.Series) -> pd.DataFrame:
    """Cuts each date into the named groups of `_DATE`; a cell of another shape gives empty parts."""
    found = pa.compute.extract_regex(pa.array(cells.str.lower()), _DATE)
    return pa.Table.from_struct_array(found).to_pandas().fillna("").set_axis(cells.index)


def _possible_orders(parts: pd.DataFrame, cells: pd.Series, date_format: str | None) -> tuple[str, ...]:
    if parts["first"].str.fullmatch(r"\d{4}").mean() > 0.5:
        return ("ymd",)
    if date_format in ORDERS and not (parts["first"] + parts["second"]).str.contains("[a-z]").all():
        return (date_format,)
    # A short year comes first only in the likeness of ISO dates.
    return ORDERS if cells.str.match(r"\d\d-\d\d-\d\d\b").all() else ("dmy", "mdy")


def _assemble(parts: pd.DataFrame, order: str) -> pd.Series:
    """Builds the dates that the parts spell in the given order; NaT where they spell none."""
    year_text, month_text, day_text = (parts.iloc[:, order.index(letter)] for letter in "ymd")
    month = _count(month_text)
    if month.isna().any():
        for number, names in enumerate(_MONTHS, 1):
            month = month.mask(month_text.str.match(f"(?:{names})"), number)
    year = _count(year_text).where(year_text.str.len() > 1)
    latest = date.today().year + 10
    year = year.mask(year_text.str.len() == 2, latest - (latest - year) % 100)
    days = pd.DataFrame({"year": year.where(year >= 1000), "month": month.where(month <= 12), "day": _count(day_text)})
    days = days.where(days["day"] <= 31).fillna(0)
    hour = _count(parts["hour"]).fillna(0)
    hour = hour.mask(parts["half"] != "", hour % 12 + 12 * (parts["half"] == "pm"))
    seconds = hour * 3600 + _count(parts["minute"]).fillna(0) * 60 + _count(parts["seconds"]).fillna(0)
    return pd.to_datetime(days, errors="coerce") + (seconds * 1e6).round().astype("int64").astype("timedelta64[us]")


def _count(digits: pd.Series) -> pd.Series:
    return digits.where(digits.str.match(r"\d")).astype("float64[pyarrow]").astype(float)
