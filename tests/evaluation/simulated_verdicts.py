"""Verdicts and tests on simulated outcomes whose true distribution is known. Each function runs one trial."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd
from scipy import signal, special, stats

from cganuc_tf.backtest.significance import christoffersen, diebold_mariano, kupiec, shortfall_test
from cganuc_tf.backtest.tails import check_tails, tail_findings
from cganuc_tf.evaluation import scores
from cganuc_tf.evaluation.classification import check_probabilities
from cganuc_tf.evaluation.comparison import Bootstrap
from cganuc_tf.evaluation.target import Forecast, ScoredTarget
from cganuc_tf.risk import risk_columns

type QuantileFunction = Callable[[np.ndarray], np.ndarray]

DRAW_COUNT = 200
LEVELS = (np.arange(DRAW_COUNT) + 0.5) / DRAW_COUNT
HORIZON = 5
DISTRIBUTIONS: dict[str, QuantileFunction] = {
    "normal": special.ndtri,
    "student": lambda levels: (2 * levels - 1) / np.sqrt(2 * levels * (1 - levels)),  # 2 degrees of freedom
    "lognormal": lambda levels: np.exp(2 * special.ndtri(levels)),
    "pareto": lambda levels: (1 - levels) ** (-1 / 1.5),
    "zero_inflated": lambda levels: np.exp(1.1 * special.ndtri(np.maximum(levels - 0.91, 0) / 0.09)),
}


def estimate_rate(trial: Callable[..., object], trial_count: int, *arguments: object, **options: object) -> float:
    """Returns the fraction of seeded trials whose result is truthy, such as a nonempty list of reasons."""
    rng = np.random.default_rng(1)
    return float(np.mean([bool(trial(rng, *arguments, **options)) for _ in range(trial_count)]))


@cache
def _create_bootstrap(row_count: int, group_size: int = 1) -> Bootstrap:
    return Bootstrap(row_count, groups=np.arange(row_count) // group_size)


def judge_table(
    rng: np.random.Generator,
    distribution: str,
    row_count: int,
    factor: float = 1.0,
    tail_factor: float = 1.0,
    group_size: int = 1,
    tail_level: float = 0.99,
) -> list[str]:
    """Judges the true model, with its draws multiplied by `factor`, and above `tail_level` by `tail_factor` too."""
    compute_quantiles, scales = DISTRIBUTIONS[distribution], np.exp(0.2 * rng.normal(size=5 * row_count))
    outcomes = scales * compute_quantiles(np.repeat(rng.random(5 * row_count // group_size), group_size))
    actual, training = outcomes[:row_count], outcomes[row_count:]
    model = (
        factor * scales[:row_count, None] * compute_quantiles(LEVELS) * np.where(tail_level < LEVELS, tail_factor, 1)
    )
    draws = {"cgan_uc": model, "climatology": rng.choice(training, model.shape)}
    return ScoredTarget(draws, actual, scales[:row_count], _create_bootstrap(row_count, group_size)).verdict().reasons


def judge_classes(
    rng: np.random.Generator, rates: tuple[float, ...], row_count: int, signal_scale: float = 1.0, factor: float = 1.0
) -> list[str]:
    """Judges the true model, with the odds of the last class multiplied by `factor`."""
    logits = np.log(rates) + signal_scale * rng.normal(size=(row_count, len(rates)))
    actual, prior = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), special.softmax(logits, axis=1).mean(0)
    logits[:, -1] += np.log(factor)
    probabilities = {"cgan_uc": special.softmax(logits, axis=1), "climatology": np.tile(prior, (row_count, 1))}
    return check_probabilities(probabilities, actual, list(map(str, range(len(rates)))), _create_bootstrap(row_count))


def judge_random_walk(
    rng: np.random.Generator, day_count: int, symbol_count: int = 1, is_backtest: bool = False
) -> list[str]:
    """Judges a model with a drift estimated on five years and a noisy scale, where climatology is the true model."""
    shape = (symbol_count, day_count + HORIZON - 1)
    daily = (rng.normal(size=shape) + rng.normal(size=shape[1])) / np.sqrt(2)
    outcomes = {
        1: daily[:, :day_count].ravel(),
        HORIZON: signal.convolve(daily, np.ones((1, HORIZON)), "valid").ravel(),
    }
    actual, dates = outcomes[HORIZON], np.tile(np.arange(day_count), symbol_count)
    drift, scales = rng.normal() / np.sqrt(1250), np.exp(0.05 * rng.normal(size=len(actual)))
    model = HORIZON * drift + np.sqrt(HORIZON) * scales[:, None] * special.ndtri(LEVELS)
    draws = {
        "cgan_uc": Forecast.from_draws(model, actual, True) if is_backtest else model,
        "climatology": np.sqrt(HORIZON) * rng.normal(size=model.shape),
    }
    reasons = (
        ScoredTarget(draws, actual, scales, Bootstrap(len(actual), overlap=HORIZON, groups=dates)).verdict().reasons
    )
    if not is_backtest:
        return reasons
    rows = {"symbol": np.repeat(np.arange(symbol_count), day_count), "date": dates}
    risks = risk_columns(special.ndtri((np.arange(1000) + 0.5) / 1000)[None, :, None])
    for days, suffix in ((1, "_1d"), (HORIZON, "")):
        rows[f"actual{suffix}"] = outcomes[days]
        rows |= {name + suffix: risk.item() * np.sqrt(days) * scales - days * drift for name, risk in risks.items()}
    return reasons + check_tails(tail_findings({"cgan_uc": pd.DataFrame(rows)}, HORIZON), "its")


def reject_breaches(rng: np.random.Generator, test: str, day_count: int, rate: float) -> bool:
    breaches = rng.random(day_count) < rate
    if test == "kupiec":
        return kupiec(breaches, rate) < 0.05
    return christoffersen(breaches, rate)[test == "christoffersen"] < 0.05


def reject_shortfall(rng: np.random.Generator, breach_count: int, degrees_of_freedom: float) -> bool:
    """Tests the losses beyond the 5% quantile of Student's t against their true mean."""
    losses = -special.stdtrit(degrees_of_freedom, 0.05 * rng.random(breach_count))
    quantile = special.stdtrit(degrees_of_freedom, 0.05)
    density = stats.t.pdf(quantile, degrees_of_freedom)
    shortfall = (degrees_of_freedom + quantile**2) / (degrees_of_freedom - 1) * density / 0.05
    return shortfall_test(losses, np.full(breach_count, shortfall)) < 0.05


def reject_equal_scores(rng: np.random.Generator, day_count: int, horizon: int) -> bool:
    """Compares two equally biased forecasts of overlapping heavy-tailed returns whose volatility clusters."""
    volatility = np.exp(signal.lfilter([0.08], [1, -0.98], rng.normal(size=day_count + horizon + 199))[200:])
    actual = np.convolve(volatility * rng.standard_t(4, len(volatility)), np.ones(horizon), "valid") / np.sqrt(horizon)
    draws = np.tile(special.ndtri(LEVELS[5::10]), (day_count, 1))
    return diebold_mariano(scores.crps(draws + 0.2, actual) - scores.crps(-draws - 0.2, actual), horizon)[1] < 0.05
