"""The rates in docs/prices.md at which planted splits are refused, and real moves are.

python benchmarks/split_detection.py FILE...   Parquet files of adjusted symbol, date, high, low, close and volume
"""

import sys

import numpy as np
import pandas as pd

from cganuc_tf.data.price_moves import screen_closes
from cganuc_tf.data.price_split_odds import MIN_MOVE

RATIOS = {"5:4": 1.25, "4:3": 4 / 3, "3:2": 1.5, "2:1": 2, "3:1": 3, "4:1": 4, "10:1": 10, "1:2": 0.5, "1:10": 0.1}
TRIAL_COUNT = 500
EARLIER_COUNT = 80


def is_refused(history: pd.DataFrame, index: int, later_count: int, has_bars: bool, ratio: float = 1.0) -> bool:
    """Plants a split at `index`, and tests the history that ends `later_count` closes after it."""
    start = max(0, index - EARLIER_COUNT)
    bars = history[start : index + later_count + 1]
    factors = np.where(np.arange(len(bars)) < index - start, ratio, 1)
    bars = bars.mul(factors, axis=0).assign(volume=bars["volume"] / factors)
    suspects = screen_closes(bars["close"], load_bars=bars.copy if has_bars else None).suspects
    return any(suspect.label == f"{history.index[index]:%Y-%m-%d}" for suspect in suspects)


def main(paths: list[str]) -> None:
    table = pd.concat(map(pd.read_parquet, paths)).set_index("date")
    histories = [own[["high", "low", "close", "volume"]].astype(float) for _, own in table.groupby("symbol")]
    moves = [(own, index) for own in histories for index in np.flatnonzero(np.log(own.close).diff().abs() > MIN_MOVE)]
    for has_bars in (False, True):
        count = sum(any(is_refused(*move, later, has_bars) for later in (0, 1, 2, 3, 5, 10)) for move in moves)
        print(f"has_bars={has_bars}: {count} of {len(moves)} large real moves refused, in {len(table):,} closes")
    rng, stocks = np.random.default_rng(1), [own for own in histories if own["volume"].notna().all()]
    print("Planted splits refused: closes on the last day, closes 20 days later, bars on the last day, bars later")
    for name, ratio in RATIOS.items():
        chosen = [stocks[index] for index in rng.integers(len(stocks), size=TRIAL_COUNT)]
        trials = [(own, int(rng.integers(EARLIER_COUNT, len(own) - 20))) for own in chosen]
        rates = [
            np.mean([is_refused(*trial, later_count, has_bars, ratio) for trial in trials])
            for has_bars in (False, True)
            for later_count in (0, 20)
        ]
        print(name, *(f"{rate:.1%}" for rate in rates), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1:])
