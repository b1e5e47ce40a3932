"""What a price model settles before its networks train, and what it reads in a long window."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from cganuc_tf import ReturnForecaster, load
from cganuc_tf.coding.price_slopes import fit_slopes
from cganuc_tf.coding.price_traits import report_chance
from cganuc_tf.coding.prices import in_pieces, price_examples
from cganuc_tf.errors import UserError
from cganuc_tf.recipes import make_recipe
from cganuc_tf.training.calibration import residual_shape
from cganuc_tf.training.features import train_features

DAYS, QUARTER = 1500, 63


def closes_of(returns):
    return pd.Series(100 * np.exp(np.cumsum(returns)), pd.bdate_range("2001-01-01", periods=len(returns)))


def reporting_company(first_report):
    """Its price jumps once a quarter."""
    returns = np.random.default_rng(first_report).normal(0, 0.01, DAYS)
    returns[first_report::QUARTER] *= 8
    return closes_of(returns)


@pytest.fixture(scope="module")
def pooled():
    market = {f"S{first}": reporting_company(first) for first in range(0, QUARTER, 8)}
    return ReturnForecaster(settings={"gan_epochs": 0}).fit(market)


def test_an_unseen_company_is_wider_before_its_report(pooled):
    closes, report = reporting_company(3), 3 + 22 * QUARTER
    spreads = pooled.forecast({"before": closes[: report - 2], "between": closes[: report - 25]}).stddev()
    assert spreads[0, -1] > 1.3 * spreads[1, -1]


def report_chances(closes, ages, horizon=5):
    return report_chance(tf.constant([closes], tf.float32), 1e-4, horizon, np.array(ages)).numpy().ravel()


@pytest.mark.parametrize("first", [3, 30, 55])
def test_the_chance_of_a_report_peaks_before_it_and_ends_with_it(first):
    closes = reporting_company(first).to_numpy(copy=True)[: first + 21 * QUARTER + 1][-1020:]  # ends on a report
    closes[-1] = 1.1 * closes[-2]
    after, before, between = report_chances(closes, [0, 3, 30])
    assert before > 0.7 and after < 0.05 and between < 0.01


@given(st.integers(1, 250), st.integers(0, 124))
def test_without_moves_every_day_of_the_quarter_is_as_likely(horizon, age):
    assert report_chances(np.ones(1020), [age], horizon) == pytest.approx(min(horizon, 32) / QUARTER)


def test_a_year_of_closes_is_enough_for_a_model_that_reads_four(pooled, tmp_path):
    pooled.save(tmp_path / "model")
    model, year = load(tmp_path / "model"), reporting_company(3).to_numpy()[:250]
    padded = np.r_[np.full(model.window_ - len(year), year[0]), year]
    assert model.window_ > 1000
    np.testing.assert_allclose(model.forecast(year).draws, pooled.forecast(padded).draws, atol=1e-6)
    with pytest.raises(UserError, match="last 250 closes"):
        model.forecast(year[1:])


def test_a_repeated_forecast_reads_nothing_after_its_own_day(pooled):
    coding, age = pooled.predictor_.coding, 40
    closes = reporting_company(3).to_numpy(np.float32)[-coding.window :]
    changed = np.r_[closes[:-age], closes[-age:] * np.linspace(3, 0.5, age, dtype=np.float32)]
    for read in (coding.traits, coding.trends):
        own, other = (read(tf.constant(each[None]), np.array([age - 1, age])).numpy() for each in (closes, changed))
        assert not np.allclose(own[0], other[0], atol=0.01)
        np.testing.assert_allclose(own[1], other[1], atol=1e-5)


def test_many_rows_get_the_traits_that_a_few_do(pooled, monkeypatch):
    coding = pooled.predictor_.coding
    windows = np.lib.stride_tricks.sliding_window_view(reporting_company(3).to_numpy(np.float32), coding.window)[:41]
    monkeypatch.setattr("cganuc_tf.coding.prices.ROWS_AT_ONCE", 2)
    np.testing.assert_allclose(in_pieces(coding.traits, windows), coding.traits(tf.constant(windows)), atol=1e-4)


def test_many_symbols_are_calibrated_on_every_date():
    _, examples = price_examples({"A": reporting_company(0), "B": reporting_company(8)}, 5, "calibrated", 60)
    settings = make_recipe("calibrated", "prices", feature_epochs=1).feature
    rows, holders = train_features(examples, settings, 0, False).held_out
    assert len(rows) == len(examples.inputs)
    assert np.bincount(holders.ravel()).max() < 0.3 * len(rows)


def test_decode_undoes_targets():
    rng = np.random.default_rng(0)
    closes = closes_of(np.convolve(rng.normal(0, 0.01, DAYS), np.ones(4), "same"))
    coding, _ = price_examples(closes, 5, "calibrated", None)
    window, later = tf.split(closes.to_numpy(np.float32)[None, -coding.window - 5 :], [coding.window, 5], axis=1)
    decoded = coding.decode(coding.targets(window, later)[:, None], {"closes": window})
    assert np.any(coding.slopes)
    np.testing.assert_allclose(decoded[:, 0], later / window[:, -1:] - 1, atol=1e-6)


def test_the_unit_is_steady_unless_volatility_clusters():
    noise = np.random.default_rng(0).normal(0, 0.01, 3000)
    constant, clustered = (
        price_examples(closes_of(noise * size), 5, "calibrated", None)[0].steadiness
        for size in (1, np.exp(np.sin(np.arange(3000) / 30)))
    )
    assert constant == 1 and clustered <= 0.25


def test_slopes_count_rows_that_move_together_once():
    rng = np.random.default_rng(0)
    trends, noise = rng.normal(size=(2, 2000, 6))
    targets = np.c_[0.3 * trends[:, 0] + noise[:, 0], noise[:, 1]]
    copies = np.repeat(np.arange(2000), 30)
    slopes = fit_slopes(trends[copies], targets[copies], np.ones(len(copies)), copies // 300)
    assert slopes[0, 0] == pytest.approx(0.3, abs=0.07)
    assert not slopes[:, 1].any()


def test_many_weighted_residuals_have_a_finite_shape():
    rng = np.random.default_rng(0)
    residuals, weights = rng.normal(size=(200_000, 5)).astype(np.float32), np.full(200_000, 0.7, np.float32)
    weights[::7] = 2.8
    _, quantiles = residual_shape(residuals, weights, np.arange(len(weights)))
    assert (np.diff(quantiles) > 0).all()
