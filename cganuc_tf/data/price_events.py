"""Parses the splits and real moves that a user declares."""

import datetime
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from cganuc_tf.data.price_symbols import normalize_symbol
from cganuc_tf.errors import UserError

type Splits = str | Mapping[Any, float | str]
type RealMoves = str | Iterable[Any]

ALL_MOVES = "all"
_KEY_PATTERN = rf"(?:(?P<symbol>.+):)?(?P<label>\d{{4}}-\d\d-\d\d|\d+|{ALL_MOVES})"


@dataclass(frozen=True)
class PriceEvent:
    """A declaration about the move into one close.

    Attributes:
        symbol: The normalized symbol, or None for every symbol.
        label: An ISO date, an index among undated closes, or `ALL_MOVES`.
        ratio: New shares for each old one, or None if the move is real.
    """

    symbol: str | None
    label: str
    ratio: float | None

    @classmethod
    def parse(cls, key: Any, ratio: float | None) -> Self:
        text = f"{key:%Y-%m-%d}" if isinstance(key, datetime.date) else str(key).strip()
        parts = re.fullmatch(_KEY_PATTERN, text)
        if not parts or not _is_valid_label(parts["label"], ratio):
            option = "real_moves" if ratio is None else "splits"
            raise UserError(f"--{option} has the date {text!r}. Give YYYY-MM-DD or SYMBOL:YYYY-MM-DD.")
        return cls(parts["symbol"] and normalize_symbol(parts["symbol"]), parts["label"], ratio)

    def matches_symbol(self, symbol: object) -> bool:
        return self.symbol in (None, normalize_symbol(str(symbol)))


def parse_events(splits: Splits | None, real_moves: RealMoves | None) -> list[PriceEvent]:
    """Parses `"AAPL:2020-08-31=4,..."` or a mapping, and `"2000-09-29,..."` or a collection of dates."""
    pairs: list[tuple[Any, object]]
    if isinstance(splits, str):
        pairs = [entry.rpartition("=")[::2] for entry in splits.split(",") if entry]
    else:
        pairs = list(dict({} if splits is None else splits).items())
    if isinstance(real_moves, str):
        real_moves = filter(None, real_moves.split(","))
    elif not isinstance(real_moves, Iterable):
        real_moves = [] if real_moves is None else [real_moves]
    events = []
    for key, text in pairs:
        if math.isnan(ratio := parse_ratio(text)):
            raise UserError(
                f"--splits has the ratio {text!r}. Give the date and the new shares for each old one, such as "
                "2020-08-31=4, 2020-08-31=3:2 or, for a reverse split, 2020-08-31=1:10."
            )
        events.append(PriceEvent.parse(key, ratio))
    return events + [PriceEvent.parse(key, None) for key in real_moves]


def parse_ratio(text: object) -> float:
    """Returns the positive value of `4`, `3:2` or `3/2`, or else NaN."""
    try:
        new, *old = map(float, re.split("[:/]", str(text).replace(",", "."), maxsplit=1))
        ratio = new / old[0] if old else new
    except ValueError, ZeroDivisionError:
        return math.nan
    return ratio if 0 < ratio < math.inf else math.nan


def _is_valid_label(label: str, ratio: float | None) -> bool:
    if label == ALL_MOVES:
        return ratio is None
    return label.isdecimal() or not pd.isna(pd.to_datetime(label, format="%Y-%m-%d", errors="coerce"))
