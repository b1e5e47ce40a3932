"""Short versions of benchmarks/verdict_rates.py. The bounds allow for the sampling error of few trials."""

import numpy as np
import pytest
import simulated_verdicts as simulated
from scipy import special
from simulated_verdicts import estimate_rate

from cganuc_tf.evaluation.bias import find_rate_bias
from cganuc_tf.evaluation.comparison import Bootstrap
from cganuc_tf.evaluation.target import ScoredTarget


def judge_draws(actual, model, climatology):
    draws = {"cgan_uc": np.tile(model, (len(actual), 1)), "climatology": np.tile(climatology, (len(actual), 1))}
    return ScoredTarget(draws, actual, np.zeros(len(actual)), Bootstrap(len(actual))).verdict().reasons


@pytest.mark.parametrize("distribution", simulated.DISTRIBUTIONS)
def test_true_model_of_a_table_passes(distribution):
    assert estimate_rate(simulated.judge_table, 60, distribution, 30) <= 0.05


def test_true_model_of_heavy_tailed_groups_passes():
    assert estimate_rate(simulated.judge_table, 60, "lognormal", 100, group_size=5) <= 0.07


@pytest.mark.parametrize("rates", [(0.99, 0.01), (0.2,) * 5])
def test_true_class_probabilities_pass(rates):
    assert estimate_rate(simulated.judge_classes, 100, rates, 300) <= 0.05


@pytest.mark.parametrize("is_backtest", [False, True])
def test_fitted_model_of_a_random_walk_passes(is_backtest):
    assert estimate_rate(simulated.judge_random_walk, 20, 250, is_backtest=is_backtest) <= 0.05


@pytest.mark.parametrize(
    "fault", [{"factor": 0.25}, {"factor": 3}, {"tail_factor": 10}, {"tail_factor": 20, "tail_level": 0.995}]
)
def test_biased_mean_of_a_zero_inflated_target_fails(fault):
    reasons = simulated.judge_table(np.random.default_rng(0), "zero_inflated", 2000, **fault)
    assert "mean is biased" in reasons[0] and "intervals" not in reasons[0]


def test_mean_that_rests_on_one_unobserved_draw_fails():
    compute_quantiles = simulated.DISTRIBUTIONS["zero_inflated"]
    actual, true = compute_quantiles((np.arange(500) + 0.5) / 500), compute_quantiles((np.arange(1000) + 0.5) / 1000)
    assert not judge_draws(actual, true, true)
    assert "mean is biased" in judge_draws(actual, np.r_[true[:-1], true.sum() * 1.5], true)[0]


@pytest.mark.parametrize("factor", [0.25, 3])
def test_biased_rare_class_fails(factor):
    (reason, *_) = simulated.judge_classes(np.random.default_rng(0), (0.99, 0.01), 2000, factor=factor)
    assert "mean probability of '1' is biased" in reason


def test_one_row_of_an_unseen_class_is_no_bias():
    probabilities, actual = np.tile([0.5, 0.5, 0], (101, 1)), np.r_[np.arange(100) % 2, 2]
    assert not find_rate_bias(probabilities, actual, ["a", "b", "c"], 101)


def test_inflated_spread_does_not_excuse_a_loss_to_climatology():
    actual, true = np.random.default_rng(0).normal(size=300), special.ndtri((np.arange(1000) + 0.5) / 1000)
    reasons = judge_draws(actual, np.r_[-1e5, true[1:-1], 1e5], true)
    assert [reason.split(":")[0] for reason in reasons] == ["LOSES TO CLIMATOLOGY"]


def test_negligible_loss_to_climatology_passes_however_certain():
    actual, true = special.ndtri((np.arange(20_000) + 0.5) / 20_000), special.ndtri(simulated.LEVELS)
    assert not judge_draws(actual, true + 0.05, true)


def test_shortfall_and_diebold_mariano_keep_their_size_on_heavy_tails():
    assert estimate_rate(simulated.reject_shortfall, 200, 10, 4) <= 0.06
    assert estimate_rate(simulated.reject_equal_scores, 400, 250, 5) == pytest.approx(0.05, abs=0.025)
