"""Refuses a portfolio that has a holding whose prices have stopped."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from cganuc_tf.data.calendars import HOLIDAY_SAMPLE_SIZE, NO_CALENDAR, count_trading_days, detect_calendar
from cganuc_tf.data.cells import listing
from cganuc_tf.data.market import Histories
from cganuc_tf.errors import UserError

MAX_MISSED_DAYS = 2  # a later time zone, and an unscheduled closure
MISSED_DAY_RANGE_WITHOUT_CALENDAR = (3, 7)  # up to the Lunar New Year
MAX_UNCHANGED_CLOSES = 4


def get_last_date(market: Histories) -> pd.Timestamp:
    return max(closes.index[-1] for closes in market.values())


def check_holdings_current(market: Histories, holdings: Iterable[str]) -> None:
    """Refuses holdings that lag the market's last date by more than their own holidays explain."""
    last_date = get_last_date(market)
    faults = [f"{symbol} {fault}" for symbol in holdings if (fault := _describe_staleness(market[symbol], last_date))]
    if faults:
        raise UserError(
            f"The prices run to {last_date:%Y-%m-%d}, but the portfolio has a stale holding: {listing(faults)}. "
            "Update those prices, leave the symbol out of the weights, or end all the prices on one date."
        )


def _describe_staleness(closes: pd.Series, last_date: pd.Timestamp) -> str | None:
    recent = closes.iloc[-HOLIDAY_SAMPLE_SIZE:]
    if recent.index[-1] < last_date:
        calendar = detect_calendar(recent.index)
        missed_counts = count_trading_days(recent.index, last_date, calendar)
        allowed = MAX_MISSED_DAYS
        if calendar == NO_CALENDAR:
            allowed = np.clip(missed_counts[:-1].max(initial=0) - 1, *MISSED_DAY_RANGE_WITHOUT_CALENDAR)
        if missed_counts[-1] > allowed:
            return f"has no close after {recent.index[-1]:%Y-%m-%d}"
    # Forward filling hides a missing end. Illiquid prices and filled holidays have earlier runs of similar length.
    changes = np.flatnonzero(np.diff(recent.to_numpy())) + 1
    unchanged_counts = np.diff(np.r_[0, changes, len(recent)]) - 1
    if len(changes) and unchanged_counts[-1] > max(MAX_UNCHANGED_CLOSES, 2 * unchanged_counts[:-1].max()):
        return f"repeats its close of {recent.index[changes[-1]]:%Y-%m-%d}"
    return None
