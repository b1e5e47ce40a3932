"""The trading days that follow a price history, by its exchange's calendar."""

from functools import lru_cache

import holidays
import numpy as np
import pandas as pd

from cganuc_tf.errors import UserError

NO_CALENDAR = "none"
PREFERRED_CALENDARS = ("XNYS", "XLON", "XETR")  # these win a tie, as on a short history with one common holiday
WEEKDAY_SAMPLE_SIZE = 250
HOLIDAY_SAMPLE_SIZE = 500
MIN_EXCHANGE_WEEKDAY_COUNT = 4  # a series on fewer weekdays is sampled, and keeps its spacing


def check_calendar(name: str | None) -> str | None:
    """Returns the calendar's name in the library's spelling. None, which asks for detection, is returned as it is."""
    if name is None:
        return None
    known_names = {known.casefold(): known for known in (*holidays.list_supported_financial(), NO_CALENDAR)}
    if (key := str(name).strip().casefold()) not in known_names:
        raise UserError(f"There is no calendar {name!r}. Choose from: {', '.join(sorted(known_names.values()))}.")
    return known_names[key]


def detect_calendar(dates: pd.DatetimeIndex) -> str:
    """Returns the exchange whose holidays best match the weekdays that the latest `dates` skip, or `NO_CALENDAR`."""
    weekmask = _find_weekmask(dates)
    if weekmask.all() or weekmask.sum() < MIN_EXCHANGE_WEEKDAY_COUNT:
        return NO_CALENDAR
    days = dates[-HOLIDAY_SAMPLE_SIZE:].to_numpy("datetime64[D]")
    span = np.arange(days[0], days[-1])
    traded = set(days.tolist())
    skipped = set(span[np.is_busday(span, weekmask)].tolist()) - traded
    best_name, best_score = NO_CALENDAR, 0
    for name in _list_calendars() if skipped else ():
        closures = _load_holidays(name, min(traded).year, max(traded).year)
        # A close on a holiday counts double, so that randomly missing rows match no calendar.
        score = len(closures & skipped) - 2 * len(closures & traded)
        if score > best_score:
            best_name, best_score = name, score
    return best_name


def compute_next_dates(dates: pd.DatetimeIndex, count: int, calendar: str | None = None) -> pd.DatetimeIndex:
    """Returns the `count` trading days after the sorted `dates`.

    Args:
        dates: Those of the closes.
        count: Days ahead.
        calendar: An exchange's name, `NO_CALENDAR` for no holidays, or None to detect it. Without a name, the
            weekdays are those on which the closes fall.
    """
    weekmask, last_date = _find_weekmask(dates), dates[-1]
    name = check_calendar(calendar) or detect_calendar(dates)
    closures: frozenset = frozenset()
    if name != NO_CALENDAR:
        closures = _load_holidays(name, last_date.year, last_date.year + 2)
        if calendar is not None:
            weekend = holidays.financial_holidays(name, years=last_date.year).weekend
            weekmask = ~np.isin(np.arange(7), list(weekend))
    offsets = np.arange(1, count + 1)
    days = np.busday_offset(last_date.date(), offsets, "backward", weekmask, sorted(closures))
    return pd.DatetimeIndex(days).as_unit(dates.unit)


def count_trading_days(dates: pd.DatetimeIndex, end: pd.Timestamp, calendar: str) -> np.ndarray:
    """Returns the trading days after each of the sorted `dates`, up to and including the next date, or lastly `end`."""
    closures = () if calendar == NO_CALENDAR else _load_holidays(calendar, dates[0].year, end.year)
    days = np.append(dates.to_numpy("datetime64[D]"), np.datetime64(end.date())) + np.timedelta64(1, "D")
    return np.busday_count(days[:-1], days[1:], _find_weekmask(dates), sorted(closures))


def _find_weekmask(dates: pd.DatetimeIndex) -> np.ndarray:
    counts = np.bincount(dates[-WEEKDAY_SAMPLE_SIZE:].day_of_week, minlength=7)
    return counts >= counts.max() / 2


@lru_cache(1)
def _list_calendars() -> list[str]:
    return list(dict.fromkeys([*PREFERRED_CALENDARS, *holidays.list_supported_financial(include_aliases=False)]))


@lru_cache(1024)
def _load_holidays(name: str, first_year: int, last_year: int) -> frozenset:
    return frozenset(holidays.financial_holidays(name, years=range(first_year, last_year + 1)))
