"""Adjusts closes for declared splits, and finds the large moves that must not be forecast from.

Only a split that the user or the file declares is adjusted. An inferred one is refused, because its evidence includes
later prices. An adjustment changes the return of its own day alone, so no earlier forecast gains information from it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pandas as pd

from cganuc_tf.data.cells import listing
from cganuc_tf.data.price_checks import LONG_GAP_DAYS
from cganuc_tf.data.price_events import ALL_MOVES, PriceEvent
from cganuc_tf.data.price_split_odds import MIN_LOG_ODDS, MIN_MOVE, compute_split_evidence, estimate_volatility
from cganuc_tf.errors import UserError

REAL_MOVES_KEY = "real_moves"  # in `Series.attrs`: the dates that were judged on more than their closes
RECENT_CLOSE_COUNT = 250  # the closes that set a forecast's volatility
MAX_GAP_Z_SCORE = 6
MIN_COLUMN_SPLIT_Z_SCORE = 4


@dataclass(frozen=True)
class SuspectMove:
    """The move into the close at `label`: a likely split of `ratio`, or without one the change over missing days."""

    label: str
    description: str
    ratio: Fraction | None


@dataclass(frozen=True)
class ScreenedCloses:
    """Adjusted `closes`, a note for each adjustment, and the moves that remain unexplained."""

    closes: pd.Series
    notes: tuple[str, ...]
    suspects: tuple[SuspectMove, ...]


def screen_closes(
    closes: pd.Series,
    events: Sequence[PriceEvent] = (),
    column_splits: pd.Series | None = None,
    load_bars: Callable[[], pd.DataFrame] | None = None,
) -> ScreenedCloses:
    """Adjusts one symbol's closes for the declared splits, then tests every large move that is left.

    Args:
        closes: Positive and oldest first, named after their symbol.
        events: The user's declarations, for any symbol.
        column_splits: The ratios in the file's split column, by date.
        load_bars: Returns any of `high`, `low` and `volume` for each close. It is called only for a large move.
    """
    events = [event for event in events if event.matches_symbol(closes.name)]
    real_labels = {event.label for event in events if event.ratio is None}
    real_labels.update(filter(None, closes.attrs.get(REAL_MOVES_KEY, "").split(",")))
    closes, notes = _adjust_splits(closes, events, column_splits)
    returns, suspects = np.diff(np.log(closes.to_numpy())), []
    day_counts, is_long_gap = _count_days(closes.index)
    is_long_gap[:-RECENT_CLOSE_COUNT] = False
    indices = np.flatnonzero((np.abs(returns) > MIN_MOVE) | is_long_gap).tolist()
    bars = load_bars() if load_bars and indices else None
    for index in indices:
        label = _format_label(closes, index + 1)
        if label in real_labels or ALL_MOVES in real_labels:
            real_labels.add(label)
            continue
        evidence = compute_split_evidence(returns, index, day_counts[index], bars)
        move = _describe_move(closes, index + 1)
        if abs(returns[index]) > MIN_MOVE and evidence.log_odds > MIN_LOG_ODDS:
            kind = "split" if evidence.ratio > 1 else "reverse split"
            description = f"{move}, which looks like an unadjusted {kind} ({_format_ratio(evidence.ratio)})."
            suspects.append(SuspectMove(label, description, evidence.ratio))
        elif is_long_gap[index] and abs(returns[index]) > MAX_GAP_Z_SCORE * estimate_volatility(returns, index):
            description = f"{move}, after no prices since {_format_label(closes, index)}."
            suspects.append(SuspectMove(label, description, None))
        elif bars is not None and not bars.empty:
            real_labels.add(label)
    if real_labels := real_labels - {ALL_MOVES}:
        closes.attrs[REAL_MOVES_KEY] = ",".join(sorted(real_labels))
    return ScreenedCloses(closes, notes, tuple(suspects))


def refuse_suspects(source: object, by_symbol: Iterable[tuple[str | None, Sequence[SuspectMove]]]) -> None:
    """Raises one error for all the suspect moves, with the declarations that resolve them.

    Args:
        source: The origin of the prices, for the message.
        by_symbol: Each symbol and its suspect moves. The symbol is None where there is only one.
    """
    moves = [(f"{symbol}:" if symbol else "", move) for symbol, own in by_symbol for move in own]
    if not moves:
        return
    splits = ",".join(f"{prefix}{move.label}={_format_ratio(move.ratio)}" for prefix, move in moves if move.ratio)
    remedies = [f"Use split-adjusted prices, or pass --splits {splits} to adjust them."] if splits else []
    if any(move.ratio is None for _, move in moves):
        remedies.append("A gap would count as one day's return: fill it in, or start the prices after it.")
    findings = listing((f"{prefix} {move.description[:-1]}".strip() for prefix, move in moves), 5)
    raise UserError(
        f"{source}: {findings}. {' '.join(remedies)} If a move is real, pass --real_moves "
        f"{','.join(prefix + move.label for prefix, move in moves)}. In Python the arguments are splits and real_moves."
    )


def _adjust_splits(
    closes: pd.Series, events: Sequence[PriceEvent], column_splits: pd.Series | None
) -> tuple[pd.Series, tuple[str, ...]]:
    """Divides the closes before each split by its ratio, so that the last close stays the quoted one."""
    returns, ratios = np.diff(np.log(closes.to_numpy())), {}

    def explains_move(index: int, ratio: float) -> bool:
        return abs(returns[index - 1] + np.log(ratio)) < abs(returns[index - 1])

    # Yahoo Finance lists splits beside closes that are already adjusted.
    for date, ratio in () if column_splits is None else column_splits.items():
        if 0 < (index := int(closes.index.searchsorted(date))) < len(closes) and explains_move(index, ratio):
            noise = MIN_COLUMN_SPLIT_Z_SCORE * estimate_volatility(returns, index - 1)
            if abs(returns[index - 1]) > np.fmin(noise, MIN_MOVE):
                ratios[index] = ratio
    for event in events:
        if event.ratio is not None and 0 < (index := _find_index(closes, event.label)) < len(closes):
            if abs(np.log(event.ratio)) > MIN_MOVE and not explains_move(index, event.ratio):
                raise UserError(
                    f"--splits gives a ratio of {event.ratio:g} for {closes.name or 'the prices'}. "
                    f"{_describe_move(closes, index)}, which that split does not explain. Give the first date at "
                    "the new price, as SYMBOL:DATE among several symbols, or omit a split that is already adjusted."
                )
            ratios[index] = event.ratio
    adjusted = closes.copy()
    for index, ratio in ratios.items():
        adjusted.iloc[:index] /= ratio
    return adjusted, tuple(
        f"Divided the closes before {_format_label(closes, index)} by {ratio:g}, for a split."
        for index, ratio in sorted(ratios.items())
    )


def _find_index(closes: pd.Series, label: str) -> int:
    is_dated = isinstance(closes.index, pd.DatetimeIndex)
    if is_dated == label.isdecimal():
        expected = "a date as YYYY-MM-DD" if is_dated else "an index, since the closes have no dates"
        raise UserError(f"--splits has {label!r}. Give {expected}.")
    return int(closes.index.searchsorted(pd.Timestamp(label))) if is_dated else int(label)


def _count_days(index: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Returns the weekdays that each return spans, and whether it spans a long gap."""
    if not isinstance(index, pd.DatetimeIndex):
        return np.ones(len(index) - 1, int), np.zeros(len(index) - 1, bool)
    days = index.to_numpy("datetime64[D]")
    return np.maximum(np.busday_count(days[:-1], days[1:]), 1), np.diff(days).astype(int) > LONG_GAP_DAYS


def _format_label(closes: pd.Series, index: int) -> str:
    return f"{closes.index[index]:%Y-%m-%d}" if isinstance(closes.index, pd.DatetimeIndex) else str(index)


def _format_ratio(ratio: Fraction) -> str:
    return f"{ratio.numerator}:{ratio.denominator}"


def _describe_move(closes: pd.Series, index: int) -> str:
    when = "on" if isinstance(closes.index, pd.DatetimeIndex) else "at index"
    before, after = closes.iloc[index - 1 : index + 1]
    return f"The close moves from {before:g} to {after:g} {when} {_format_label(closes, index)}"
