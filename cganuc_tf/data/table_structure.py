"""Finds what makes a table's rows dependent: a column of time, and a column that labels repeated subjects."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cganuc_tf.data.cells import listing
from cganuc_tf.data.splits import check_times
from cganuc_tf.data.table_audit import classify_values, normalize_spelling, split_words
from cganuc_tf.errors import UserError

AUTOMATIC = "auto"
MIN_TIME_COUNT = 5
MIN_GROUP_COUNT = 8
MIN_UNNAMED_GROUP_COUNT = 20
MAX_MISSING_FRACTION = 0.1
MAX_GROUP_FRACTION = 0.25  # of the rows; a column with a dominant value is a category
MIN_PANEL_SERIES_LENGTH = 30
SAMPLE_SIZE = 20_000

_SEQUENCE_NAMES = {"year", "yr", "t", "time", "timestamp", "date", "period", "step", "cycle"}
_CALENDAR_NAMES = {"day", "week", "month", "quarter", "hour"}  # often cyclic, so only a sorted column counts
_BIRTH_WORDS = {"birth", "birthdate", "birthday", "born", "dob"}
_LABEL_WORDS = {"id", "uuid", "guid", "key"}
_NUMBER_WORDS = {"no", "nr", "num", "number", "code", "name", "index"}
_SUBJECT_PATTERN = (
    "patient|subject|participant|person|individual|customer|client|user|account|member|student|household|animal|player"
    "|driver|speaker|machine|device|sensor|engine|unit|vehicle|batch|lot|session|site|store|shop|school|hospital|firm"
)
_CONTACT_PATTERN = r"[^@\s]+@[^@\s]+\.\w+|\+\d[\d\s().-]{6,}|\(?\d{3}\)?[\s.-]\d{2,3}[\s.-]\d{4}"
_CODE_PATTERN = r"[A-Za-z]*[ _-]?\d+"


@dataclass(frozen=True)
class TableStructure:
    """The columns by which a table is split and calibrated.

    Attributes:
        time_column: Dates or numbers that order the rows.
        group_column: Labels of subjects that have several rows.
        split: What a test set should hold: "time" for the latest rows, "group" for whole groups, or "random".
    """

    time_column: str | None
    group_column: str | None
    split: str


def find_structure(
    frame: pd.DataFrame, candidates: list[str], time_column: str | None, group_column: str | None
) -> TableStructure:
    """Settles the structure.

    Args:
        frame: The table.
        candidates: The columns that may be detected.
        time_column: A column's name, `AUTOMATIC` to detect one, or None for none.
        group_column: The same.

    Raises:
        UserError: A named column does not exist, or does not order the rows.
    """
    is_time_named, is_group_named = (name not in (None, AUTOMATIC) for name in (time_column, group_column))
    for parameter, name in {"time_column": time_column, "group_column": group_column}.items():
        if name not in (None, AUTOMATIC, *frame):
            raise UserError(f"There is no column {name!r} ({parameter}). Choose from: {listing(frame)}.")
    if is_time_named:
        check_times(frame[time_column])
    if time_column == AUTOMATIC:
        time_column = _detect_time_column(frame[[name for name in candidates if name != group_column]])
    if group_column == AUTOMATIC:
        group_column = _detect_group_column(frame[[name for name in candidates if name != time_column]])
    if time_column and group_column and not is_group_named and _is_panel(frame[time_column], frame[group_column]):
        group_column = None  # the networks can learn each subject, as a category
    is_by_time = is_time_named or (time_column and not group_column)
    return TableStructure(time_column, group_column, "time" if is_by_time else "group" if group_column else "random")


def label_groups(cells: pd.Series) -> np.ndarray:
    """Returns `[rows]` integers that are equal within a group, however it is spelled. Missing labels are one group."""
    codes, labels = pd.factorize(cells, use_na_sentinel=False)
    if classify_values(cells) != "text":
        return codes
    return pd.factorize(normalize_spelling(pd.Series(labels)), use_na_sentinel=False)[0][codes]


def holds_contact_details(cells: pd.Series) -> bool:
    """Whether most cells are e-mail addresses, telephone numbers or the like."""
    return bool(cells.dropna().head(200).astype("str").str.strip().str.fullmatch(_CONTACT_PATTERN).mean() > 0.5)


def _is_panel(times: pd.Series, groups: pd.Series) -> bool:
    """Whether the same subjects recur throughout, each at many times."""
    is_recent = times > times.quantile(0.8)
    is_recurring = groups[is_recent].isin(groups[~is_recent]).mean() > 0.5
    return bool(is_recurring and times.groupby(groups).nunique().median() >= MIN_PANEL_SERIES_LENGTH)


def _detect_time_column(frame: pd.DataFrame) -> str | None:
    """Prefers dates to numbers, then a sorted column, then the most recent dates or the finest numbers."""
    ranks = {}
    for name, cells in frame.items():
        words = [word for word in split_words(str(name)) if word not in _NUMBER_WORDS]
        is_date, title = cells.dtype.kind == "M", " ".join(words)
        is_named = title in _SEQUENCE_NAMES | _CALENDAR_NAMES and cells.dtype.kind in "iuf"
        if not (is_date or is_named) or _BIRTH_WORDS.intersection(words):
            continue
        values = cells.dropna()
        if values.nunique() < MIN_TIME_COUNT or cells.isna().mean() > MAX_MISSING_FRACTION:
            continue
        steps = np.diff(values.rank(method="dense"))
        # Several series, one after another, step back once each.
        disorder = min((steps < 0).sum(), (steps > 0).sum()) / np.count_nonzero(steps)
        is_sorted = disorder <= (0.2 if is_date or title in _SEQUENCE_NAMES else 0)
        if is_date or is_sorted:
            ranks[str(name)] = is_date, is_sorted, values.median().timestamp() if is_date else values.nunique()
    return max(ranks, key=ranks.__getitem__, default=None)


def _detect_group_column(frame: pd.DataFrame) -> str | None:
    """Returns the column with the most labels of repeated subjects. Coarser ones, such as a hospital, are learned."""
    counts = {}
    for name, cells in frame.items():
        kind = classify_values(cells)
        if kind not in ("text", "number") or cells.isna().mean() > MAX_MISSING_FRACTION:
            continue
        if kind == "number" and not np.array_equal(
            head := cells.dropna().head(SAMPLE_SIZE).to_numpy(float), head.round()
        ):
            continue
        sizes = cells.value_counts().loc[lambda sizes: sizes > 0]
        is_repeated = len(sizes) >= MIN_GROUP_COUNT and sizes[sizes > 1].sum() >= 0.3 * len(cells)
        if is_repeated and sizes.max() <= MAX_GROUP_FRACTION * len(cells) and _labels_subjects(frame, str(name), sizes):
            counts[str(name)] = len(sizes)
    return max(counts, key=counts.__getitem__, default=None)


def _labels_subjects(frame: pd.DataFrame, name: str, sizes: pd.Series) -> bool:
    """By its name, by codes that stand in runs, or by other columns that describe each subject."""
    words, cells = split_words(name), frame[name]
    title = "".join(word for word in words if word not in _NUMBER_WORDS)
    is_text = classify_values(cells) == "text"
    if _LABEL_WORDS.intersection(words[-1:]) or re.fullmatch(f"({_SUBJECT_PATTERN})(id)?", title):
        return True
    if is_text and holds_contact_details(cells):
        return True
    if len(sizes) < MIN_UNNAMED_GROUP_COUNT:
        return False
    if is_text:
        is_code = pd.Series(sizes.index[:200], dtype="str").str.fullmatch(_CODE_PATTERN).all()
        if is_code and np.count_nonzero(np.diff(pd.factorize(cells)[0])) <= len(sizes):
            return True
    elif np.ptp(np.array(sizes.index, float)) >= 1.25 * len(sizes):  # labels are consecutive, and measurements not
        return False
    return _has_attributes(frame[cells.isin(sizes.index[sizes > 1][:: 1 + len(frame) // SAMPLE_SIZE])], name)


def _has_attributes(frame: pd.DataFrame, name: str) -> bool:
    """Whether a number is constant within each group, tells many groups apart, and does not follow the label."""
    numbers = frame.drop(columns=name).select_dtypes("number")
    # A few groups rule out most columns.
    head = frame[name].isin(frame[name].unique()[:10])
    numbers = numbers.loc[:, (numbers[head].groupby(frame[name][head]).nunique() <= 1).all()]
    by_group = numbers.groupby(frame[name])
    firsts = by_group.first().loc[:, (by_group.nunique() <= 1).all()]
    firsts = firsts.loc[:, firsts.nunique() >= np.clip(len(firsts) / 2, 5, MIN_UNNAMED_GROUP_COUNT)]
    return any(abs(values.rank().autocorr()) < 0.5 for _, values in firsts.items())
