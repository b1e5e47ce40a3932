"""Widens or narrows a price forecast by the state of the other symbols on its date, under the setting `peers`."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import tensorflow as tf

from cganuc_tf.coding.base import Raw
from cganuc_tf.coding.peer_slopes import mean_of_others
from cganuc_tf.coding.prices import PriceCoding, in_pieces
from cganuc_tf.data.market import Histories
from cganuc_tf.data.price_windows import windows_ending_at
from cganuc_tf.predictor import Arrays, Predictor


class MarketInputs:
    """Makes a price model's raw inputs for any symbol of a market, on some dates.

    A symbol's peers on a date are the other symbols that have a close on it, and enough closes before it.
    """

    def __init__(self, predictor: Predictor, market: Histories, dates: Iterable[pd.Timestamp]) -> None:
        assert isinstance(predictor.coding, PriceCoding)
        self.coding, self.turmoil = predictor.coding, None
        if predictor.reads_peers:
            wanted = pd.Index(list(dates)).unique()
            self.turmoil = pd.DataFrame(
                {name: self._turmoil(closes, wanted) for name, closes in market.items()}, wanted
            )

    def __call__(self, symbol: str, closes: pd.Series, origins: np.ndarray) -> Arrays:
        """The inputs of the forecasts from these positions in the symbol's closes."""
        raw = {"closes": self._windows(closes, origins)}
        if self.turmoil is not None:
            known = self.turmoil.loc[closes.index[origins]]
            others = mean_of_others(known[symbol], known.sum(axis=1), known.count(axis=1))
            raw["peers"] = others.to_numpy(np.float32)[:, None]
        return raw

    def _windows(self, closes: pd.Series, origins: np.ndarray) -> np.ndarray:
        return windows_ending_at(closes.to_numpy(), origins, self.coding.window, self.coding.memory)

    def _turmoil(self, closes: pd.Series, dates: pd.Index) -> pd.Series:
        origins = closes.index.get_indexer(dates)
        origins = origins[origins >= self.coding.fewest_closes - 1]
        values = in_pieces(self.coding.turmoil, self._windows(closes, origins))[:, 0] if len(origins) else np.empty(0)
        return pd.Series(values, closes.index[origins], np.float64)


def with_batch_as_peers(coding: PriceCoding, closes: tf.Tensor) -> Raw:
    """The raw inputs of `[symbols, window]` closes that all end on one date, inside a graph."""
    turmoil = coding.turmoil(closes)
    count = tf.cast(tf.shape(closes)[0], tf.float32)
    return {"closes": closes, "peers": mean_of_others(turmoil, tf.reduce_sum(turmoil), count)}
