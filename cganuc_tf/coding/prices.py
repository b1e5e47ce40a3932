"""Windows of closes as inputs, and returns as targets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import tensorflow as tf

from cganuc_tf.coding import price_traits
from cganuc_tf.coding.base import Encoded, Raw
from cganuc_tf.coding.peer_slopes import fit_peer_slopes
from cganuc_tf.coding.price_slopes import fit_slopes
from cganuc_tf.coding.price_traits import TODAY
from cganuc_tf.data.price_rows import training_spans
from cganuc_tf.data.price_windows import LARGEST_LOG_RETURN, LONGEST_DEFAULT_WINDOW, choose_window
from cganuc_tf.errors import UserError
from cganuc_tf.examples import Examples, Layout

PAPER_GAIN = 20.0
JUMP_DAY_COUNT = 60
MIN_JUMP_LOG_RETURN = 0.17  # a 5:4 split is 0.22
MIN_JUMP_RATIO = 10.0  # to the mean size of the other days' returns
ROWS_AT_ONCE = 1024
PIECES_WORTH_A_GRAPH = 16
MEMORY = 770  # closes; with the default window they hold four years of a company's reports
ROW_HALF_LIFE = 1750  # days; markets change, and what foretells returns is traded away
STEADINESS = (0.0, 0.25, 0.5, 0.75, 1.0)
CLUSTERING_EVIDENCE = 2.0  # the log likelihood that following recent days must gain
SURVIVORS_DRIFT = 2 / 3  # a list of symbols is drawn up with hindsight, so their past growth flatters them


@dataclass(frozen=True)
class PriceCoding:
    """The paper's returns, or for the calibrated recipe returns in units of their recent volatility.

    Attributes:
        recipe: "paper" or "calibrated".
        window: Closes in one input.
        horizon: Days ahead.
        drift: A daily log return that is added to every forecast.
        volatility: The standard deviation of daily log returns in training; with several symbols, the calmest one's.
        centres: Of the calibrated inputs in training.
        scales: Their standard deviations.
        symbols: Whose prices were trained on, where they had names.
        last_date: The last date trained on, if the prices had dates.
        memory: How many of the window's oldest closes only serve to time reports, and a short history may lack.
        steadiness: That of `reference_volatility`.
        reads_moves: Whether `move_traits` are among the inputs.
        reads_reports: Whether `report_chance` is.
        slopes: `[trends, horizon]`: how far each trend moves the centre of the forecast.
        peer_slopes: Those of `turmoil`, then its offset; empty unless calibrated on many symbols.
    """

    kind: ClassVar[str] = "prices"
    recipe: str
    window: int
    horizon: int
    drift: float
    volatility: float
    centres: list[float]
    scales: list[float]
    symbols: list[str]
    last_date: str | None
    memory: int = 0
    steadiness: float = 0.0
    reads_moves: bool = False
    reads_reports: bool = False
    slopes: list[list[float]] = field(default_factory=list)
    peer_slopes: list[float] = field(default_factory=list)

    @property
    def fewest_closes(self) -> int:
        return self.window - self.memory

    @property
    def classes(self) -> None:
        return None

    @property
    def resolution(self) -> list[float]:
        return [0.0] * self.horizon

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        return cls(**values)

    def signature(self) -> dict[str, tf.TensorSpec]:
        return {"closes": tf.TensorSpec((None, self.window), tf.float32, "closes")}

    def schema(self) -> dict[str, Any]:
        closes = {
            "name": "closes",
            "column": "close",
            "dtype": "float32",
            "window": self.window,
            "fewest_closes": self.fewest_closes,
            "missing": None,
        }
        outputs = [f"return_day_{day}" for day in range(1, self.horizon + 1)]
        return {
            "inputs": [closes],
            "outputs": outputs,
            "trained_on": self.symbols,
            "last_training_date": self.last_date,
        }

    def encode(self, raw: Raw) -> Encoded:
        closes = raw["closes"]
        valid = tf.reduce_all(tf.math.is_finite(closes) & (closes > 0))
        with tf.control_dependencies([tf.Assert(valid, ["closes must be positive and finite"])]):
            closes = tf.identity(closes)
        if self.recipe == "paper":
            inputs = _paper_returns(closes[:, -1:], closes[:, -2::-1])
        else:
            inputs = self.standardised(self.traits(closes))
        return Encoded(inputs, tf.zeros_like(closes[:, :1]), closes)

    def find_recent_jumps(self, closes: tf.Tensor) -> tf.Tensor:
        """Returns `[rows]`: whether a recent move is as large as a stock split, and far beyond the usual ones."""
        recent = closes[:, -JUMP_DAY_COUNT - 1 :]
        sizes = tf.abs(tf.math.log(recent[:, 1:] / recent[:, :-1]))
        largest = tf.reduce_max(sizes, axis=1)
        usual = (tf.reduce_sum(sizes, axis=1) - largest) / (sizes.shape[1] - 1)
        return largest > tf.maximum(MIN_JUMP_LOG_RETURN, MIN_JUMP_RATIO * usual)

    def decode(self, generated: tf.Tensor, raw: Raw) -> tf.Tensor:
        if self.recipe == "paper":
            return tf.maximum(-generated / PAPER_GAIN, np.expm1(-LARGEST_LOG_RETURN).astype(np.float32))
        centre, unit = self._units(raw["closes"], TODAY)
        return tf.math.expm1(tf.clip_by_value(centre + unit * generated, -LARGEST_LOG_RETURN, LARGEST_LOG_RETURN))

    def targets(self, closes: tf.Tensor, later: tf.Tensor) -> tf.Tensor:
        """What `decode` undoes, from `[rows, window]` closes and the `[rows, horizon]` that follow."""
        if self.recipe == "paper":
            return _paper_returns(closes[:, -1:], later)
        return self._in_units((later / closes[:, -1:])[:, None], closes, TODAY)

    def hindsight(self, closes: tf.Tensor, ages: np.ndarray) -> tuple[tf.Tensor, tf.Tensor]:
        """The calibrated inputs and targets of forecasts made `ages` days ago, each `[rows * ages, ...]`."""
        paths = tf.gather(closes, self.window - 1 - ages[:, None] + np.arange(self.horizon + 1), axis=1)
        targets = self._in_units(paths[..., 1:] / paths[..., :1], closes, ages)
        return self.standardised(self.traits(closes, ages)), targets

    def daily_unit(self, closes: tf.Tensor, ages: np.ndarray = TODAY) -> tf.Tensor:
        """`[rows, ages, 1]`: the volatility that returns are measured in."""
        return price_traits.reference_volatility(closes[:, self.memory :], self.least_volatility, self.steadiness, ages)

    def traits(self, closes: tf.Tensor, ages: np.ndarray = TODAY) -> tf.Tensor:
        """`[rows * ages, traits]`: the calibrated inputs, before they are standardised."""
        recent, unit, least = closes[:, self.memory :], self.daily_unit(closes, ages), self.least_volatility
        parts = [price_traits.volatility_traits(recent, unit, least, self.horizon, ages)]
        if self.reads_moves:
            parts.append(price_traits.move_traits(recent, unit, least, ages))
        if self.memory:
            parts.append(price_traits.season_traits(closes, least, self.horizon, ages))
        if self.reads_reports:
            parts.append(price_traits.report_chance(closes, least, self.horizon, ages))
        return _flat(tf.concat(parts, axis=-1))

    def trends(self, closes: tf.Tensor, ages: np.ndarray = TODAY) -> tf.Tensor:
        """`[rows * ages, trends]`: what `slopes` multiply."""
        trends = price_traits.trends(closes[:, self.memory :], self.least_volatility, ages)
        return _flat(trends / self.daily_unit(closes, ages))

    def turmoil(self, closes: tf.Tensor) -> tf.Tensor:
        """`[rows, 1]`. Its mean over a symbol's peers is the log of the factor on that symbol's scale."""
        slopes = np.array(self.peer_slopes, np.float32)[:, None]
        return self.encode({"closes": closes}).inputs @ slopes[:-1] + slopes[-1]

    def standardised(self, traits: tf.Tensor) -> tf.Tensor:
        return 3 * tf.asinh((traits - self.centres) / self.scales / 3)

    @property
    def least_volatility(self) -> float:
        """Keeps a spell of unchanged prices from promising no risk at all."""
        return self.volatility / 30

    def _in_units(self, growth: tf.Tensor, closes: tf.Tensor, ages: np.ndarray) -> tf.Tensor:
        """`[rows, ages, horizon]` later closes over that of each age, as `[rows * ages, horizon]` targets."""
        centre, unit = self._units(closes, ages)
        return _flat((tf.math.log(growth) - centre) / unit)

    def _units(self, closes: tf.Tensor, ages: np.ndarray) -> tuple[tf.Tensor, tf.Tensor]:
        """The centre and the unit of log returns, each `[rows, ages, horizon]`."""
        days = np.arange(1, self.horizon + 1, dtype=np.float32)
        unit = self.daily_unit(closes, ages) * np.sqrt(days)
        lean = tf.reshape(self.trends(closes, ages) @ self.slopes, tf.shape(unit)) if self.slopes else 0.0
        return self.drift * days + unit * lean, unit


def _flat(by_age: tf.Tensor) -> tf.Tensor:
    return tf.reshape(by_age, (-1, by_age.shape[-1]))


def _paper_returns(current: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    """Section E's `(p_c - p_k) / p_c`. For a later day that is minus the usual return."""
    return PAPER_GAIN * (current - others) / current


def price_examples(
    prices: pd.Series | Mapping[str, pd.Series], horizon: int, recipe: str, window: int | None
) -> tuple[PriceCoding, Examples]:
    """Fits the coding on the closes of one symbol or of many, and makes rows of windows whose outcomes they hold."""
    histories = [prices] if isinstance(prices, pd.Series) else list(prices.values())
    needed = choose_window(max(map(len, histories)), horizon, window)
    histories = [closes for closes in histories if len(closes) >= needed + horizon]
    coding, is_pooled = _unscaled_coding(histories, horizon, recipe, needed), len(histories) > 1
    # One symbol has too few reports to learn their pattern from.
    if is_pooled and recipe != "paper" and window is None and needed == LONGEST_DEFAULT_WINDOW:
        coding = replace(coding, window=needed + MEMORY, memory=MEMORY, reads_reports=True)
    spans, blocks, ages = training_spans(histories, horizon, coding.window, coding.memory, recipe != "paper")
    windows, later = spans[:, :-horizon], spans[:, -horizon:]
    if recipe == "paper":
        inputs, weights = coding.encode({"closes": tf.constant(windows)}).inputs.numpy(), np.ones(len(spans))
    else:
        weights = 0.5 ** (ages / ROW_HALF_LIFE)
        coding, inputs = _calibrated(coding, spans, weights, blocks)
    targets, weights = in_pieces(coding.targets, windows, later), (weights / weights.mean()).astype(np.float32)
    if is_pooled:  # only now, or the networks would learn the rest of the drift from the targets
        coding = replace(coding, drift=coding.drift * SURVIVORS_DRIFT)
    if is_pooled and recipe != "paper":
        coding = replace(coding, peer_slopes=fit_peer_slopes(inputs, targets, weights, ages))
    return coding, Examples(inputs, targets, weights, blocks, Layout(inputs.shape[1]), share_shocks=is_pooled)


def _calibrated(
    coding: PriceCoding, spans: np.ndarray, weights: np.ndarray, blocks: np.ndarray
) -> tuple[PriceCoding, np.ndarray]:
    """Fits the unit, the slopes and the scaling of the traits. Returns the rows' inputs too."""
    windows, later = np.split(spans, [coding.window], axis=1)
    coding = replace(coding, steadiness=_steadiness(coding, spans[:: coding.horizon]), reads_moves=True)
    slopes = fit_slopes(in_pieces(coding.trends, windows), in_pieces(coding.targets, windows, later), weights, blocks)
    traits = in_pieces(coding.traits, windows)
    centres, scales = traits.mean(axis=0, dtype=np.float64), traits.std(axis=0, dtype=np.float64) + 1e-3
    coding = replace(coding, centres=centres.tolist(), scales=scales.tolist(), slopes=slopes.tolist())
    return coding, coding.standardised(tf.constant(traits)).numpy()


def _steadiness(coding: PriceCoding, spans: np.ndarray) -> float:
    """That which best foretells the size of daily returns, by a Laplace likelihood.

    The networks start from the unit, and seldom have the rows to unlearn its noise where volatility is constant.
    """
    windows = tf.constant(spans[:, : coding.window])
    sizes = np.abs(np.diff(np.log(spans[:, coding.window - 1 :]))).mean(axis=1) + coding.least_volatility

    def loss(steadiness: float) -> float:
        unit = replace(coding, steadiness=steadiness).daily_unit(windows).numpy().ravel()
        days = len(sizes) * coding.horizon
        return days * (np.log(unit).mean() + np.log(np.mean(sizes / unit))) + CLUSTERING_EVIDENCE * (steadiness < 1)

    return min(STEADINESS, key=loss)


def in_pieces(function: Callable[..., tf.Tensor], *arrays: np.ndarray) -> np.ndarray:
    """Joins `function` over a few rows at a time, which stay in the processor's cache."""
    starts, call = range(0, len(arrays[0]), ROWS_AT_ONCE), function
    if len(starts) > PIECES_WORTH_A_GRAPH:  # it computes shared terms once, and the others side by side
        specs = (tf.TensorSpec((None, *each.shape[1:]), each.dtype) for each in arrays)
        # The lambda hides default arguments, which would become tensors.
        call = tf.function(lambda *pieces: function(*pieces), autograph=False).get_concrete_function(*specs)
    return np.concatenate([call(*(tf.constant(each[at : at + ROWS_AT_ONCE]) for each in arrays)) for at in starts])


def _unscaled_coding(histories: list[pd.Series], horizon: int, recipe: str, window: int) -> PriceCoding:
    returns = [daily for closes in histories if (daily := np.diff(np.log(closes.to_numpy()))).std() > 1e-9]
    if not returns:
        raise UserError("The training prices never vary in their returns, so there is nothing to forecast.")
    drift, volatility = float(np.concatenate(returns).mean()), float(min(daily.std() for daily in returns))
    symbols = [str(closes.name) for closes in histories if closes.name is not None]
    last = max(closes.index[-1] for closes in histories)
    last_date = last.date().isoformat() if isinstance(last, pd.Timestamp) else None
    return PriceCoding(recipe, window, int(horizon), drift, volatility, [], [], symbols, last_date)
