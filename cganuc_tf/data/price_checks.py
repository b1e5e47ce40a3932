"""Checks that closes form one daily history of positive prices, from a file or from Python."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from cganuc_tf.errors import UserError

LONG_GAP_DAYS = 14
_SHOWN_FINDINGS = 5
_FEWEST_TO_SHOW_ORDER = 10  # Fewer dates may fall into order by chance.
_SATURDAY, _SUNDAY = 5, 6


def check_positive(closes: pd.Series, source: Path | str, place: Callable[[int], str]) -> None:
    """Refuses a price that is missing, infinite, zero or negative; `place` words an index label."""
    faulty = ~(np.isfinite(closes) & (closes > 0))
    if faulty.any():
        label = faulty.idxmax()
        raise UserError(
            f"{source}, {place(label)}: the price is {closes[label]:g}, but returns need finite prices above "
            "zero. Correct or remove it, and check that these are prices, not returns."
        )


def daily_history(moments: pd.Series, closes: pd.Series, source: Path | str, place: Callable[[int], str]) -> pd.Series:
    """Returns one close for each date, oldest first.

    Args:
        moments: The date and time of each close, without a time zone.
        closes: The prices, under the same index.
        source: Where they came from, for messages.
        place: Words an index label for messages, such as "line 7".

    Raises:
        UserError: A price is not positive, a date has two prices, dates are scrambled, or the bars are not daily.
    """
    check_positive(closes, source, place)
    bars = pd.DataFrame({"moment": moments, "day": moments.dt.normalize(), "close": closes})
    times = bars.drop_duplicates("moment")
    if (later_bar := times.duplicated("day")).mean() > 0.25:
        label = later_bar.idxmax()
        raise UserError(
            f"{source}, {place(label)}: {moments[label]} is a second bar on its day, so these are intraday "
            "prices. Export daily prices, or keep the last bar of each day."
        )
    bars = bars.drop_duplicates(["day", "close"])
    if (conflicts := bars.duplicated("day")).any():
        second = conflicts.idxmax()
        day = bars["day"][second]
        first = (bars["day"] == day).idxmax()
        raise UserError(
            f"{source}: {day:%Y-%m-%d} has two different prices, {closes[first]} ({place(first)}) and "
            f"{closes[second]} ({place(second)}). Remove the wrong one, or add a column Symbol if they are "
            "different securities."
        )
    _check_not_swapped(bars["day"], source, place)
    dates = pd.DatetimeIndex(bars["day"], name="date").as_unit("us")
    history = pd.Series(bars["close"].to_numpy(float), dates).sort_index()
    gaps = _days_between(history)
    if len(gaps) >= 4 and (usual := np.median(gaps)) >= 5:
        kind = "weekly" if usual < 20 else "monthly" if usual < 45 else "quarterly or yearly"
        raise UserError(
            f"{source}: the dates are about {usual:.0f} days apart, so these are {kind} prices. Export daily prices."
        )
    return history


def describe_gaps(history: pd.Series) -> list[str]:
    """Returns a note for each long gap between dates."""
    dates = history.index
    return [
        f"There are no prices between {dates[row]:%Y-%m-%d} and {dates[row + 1]:%Y-%m-%d}; "
        "the change counts as one day's."
        for row in np.flatnonzero(_days_between(history) > LONG_GAP_DAYS)[:_SHOWN_FINDINGS]
    ]


def time_zone_notes(moments: pd.Series) -> list[str]:
    """Points out weeks that begin on a Sunday evening, as they do once midnight is converted to a zone further west."""
    weekdays = moments.dt.day_of_week
    on_sunday_evening = (weekdays == _SUNDAY) & (moments.dt.hour >= 12)
    if on_sunday_evening.sum() < 2 or (weekdays == _SATURDAY).any():
        return []
    return [
        f"Some bars fall on a Sunday, such as {moments[on_sunday_evening].iloc[0]}. If the times were converted "
        "from another time zone, dates are a day early: export them in the exchange's own."
    ]


def _check_not_swapped(days: pd.Series, source: Path | str, place: Callable[[int], str]) -> None:
    """Programs that guess each date's format swap day and month up to the 12th. Sorting would scramble the prices."""
    if len(days) < _FEWEST_TO_SHOW_ORDER or _is_in_order(days):
        return
    parts = pd.DataFrame({"year": days.dt.year, "month": days.dt.day, "day": days.dt.month})
    restored = pd.to_datetime(parts[parts["month"] <= 12]).reindex(days.index).fillna(days)
    if _is_in_order(restored):
        label = (restored != days).idxmax()
        raise UserError(
            f"{source}, {place(label)}: {days[label]:%Y-%m-%d} stands where {restored[label]:%Y-%m-%d} belongs. "
            "An earlier program seems to have swapped day and month up to the 12th of each month. Export the "
            "prices again from their source."
        )


def _is_in_order(days: pd.Series) -> bool:
    return days.is_monotonic_increasing or days.is_monotonic_decreasing


def _days_between(history: pd.Series) -> np.ndarray:
    return np.diff(history.index.to_numpy()) / np.timedelta64(1, "D")
