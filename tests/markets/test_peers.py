"""The setting `peers`: a forecast's width follows the other symbols on its date."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from simulated_prices import closes_from

from cganuc_tf import ReturnForecaster, UserError, load
from cganuc_tf.backtest.forecasts import forecast_period, model_drawer
from cganuc_tf.coding.peer_slopes import fit_peer_slopes

SYMBOLS, TRAINING_DAYS, DAYS = [f"S{number}" for number in range(12)], 1500, 2100
QUICK = {"feature_epochs": 10, "gan_epochs": 0, "draws": 200, "window": 100}


@pytest.fixture(scope="module")
def prices():
    """Returns that are independent but for one volatility, which twelve symbols show better than one does."""
    rng = np.random.default_rng(0)
    volatility = 0.01 * np.exp(signal.lfilter([1], [1, -0.95], rng.normal(0, 0.15, DAYS)))
    return pd.DataFrame({name: closes_from(volatility * rng.standard_t(4, DAYS)) for name in SYMBOLS})


@pytest.fixture(scope="module")
def models(prices):
    return [ReturnForecaster(settings=QUICK | {"peers": peers}).fit(prices[:TRAINING_DAYS]) for peers in (0, 1)]


def test_peers_improve_forecasts_where_volatility_is_shared(prices, models):
    market, origins = dict(prices.items()), dict.fromkeys(SYMBOLS, np.arange(TRAINING_DAYS, DAYS - 5, 2))
    alone, together = (
        forecast_period(market, origins, 5, model_drawer(model.predictor_, market, origins), {}).rows["crps"].mean()
        for model in models
    )
    assert together < 0.998 * alone


def test_only_with_peers_does_a_forecast_depend_on_the_others(prices, models):
    stormy = prices.copy()
    stormy.iloc[-10:, 1:] *= np.random.default_rng(1).uniform(0.85, 1.15, (10, len(SYMBOLS) - 1))
    plain, reading = ([model.forecast(each).stddev()[0, -1] for each in (prices, stormy)] for model in models)
    assert plain[0] == pytest.approx(plain[1], rel=1e-5) and reading[1] > 1.1 * reading[0]


def test_symbols_without_a_close_on_the_date_or_enough_history_are_no_peers(prices, models):
    lone = models[0].forecast(prices["S0"], 1000).draws[0]
    market = {"S0": prices["S0"], "stale": prices["S1"][:-3], "new": prices["S2"][-9:]}
    with pytest.warns(UserWarning, match="No forecast for new"):
        outlook = models[1].outlook(market)
    np.testing.assert_allclose(outlook["stddev"][:5], lone.std(axis=0), rtol=1e-4)
    with pytest.warns(UserWarning, match="was given one symbol"):
        np.testing.assert_allclose(models[1].outlook(prices["S0"])["stddev"], lone.std(axis=0), rtol=1e-4)
    undated = models[1].forecast(prices["S0"].to_numpy(), 1000).draws[0]
    np.testing.assert_allclose(undated, lone, atol=1e-6)


def test_the_saved_model_reads_its_batch_as_the_market(prices, models, tmp_path):
    models[1].save(tmp_path / "model")
    load(tmp_path / "model").export(tmp_path / "served")
    served = tf.saved_model.load(str(tmp_path / "served")).signatures
    closes, asked = tf.constant(prices[-100:].T, tf.float32), {"num_draws": 200, "seed": 0}
    plain, reading = (model.forecast(prices) for model in models)
    np.testing.assert_allclose(served["sample_market"](closes=closes, **asked)["draws"], reading.draws, atol=1e-5)
    np.testing.assert_allclose(served["serve_market"](closes=closes)["stddev"], reading.stddev(), rtol=1e-2)
    np.testing.assert_allclose(served["sample"](closes=closes, **asked)["draws"], plain.draws, atol=1e-5)


def test_one_symbol_is_refused(prices):
    with pytest.raises(UserError, match="several symbols"):
        ReturnForecaster(settings={"peers": 1}).fit(prices["S0"])


@given(st.integers(0, 99), st.integers(1, 8))
def test_unrelated_symbols_hardly_move_each_other(seed, symbols):
    rng, days = np.random.default_rng(seed), np.repeat(np.arange(1000), symbols)
    inputs = rng.normal(size=(len(days), 3))
    targets = np.exp(0.3 * inputs[:, :1]) * rng.normal(size=(len(days), 1))
    slopes = fit_peer_slopes(inputs, targets, np.ones(len(days)), days)
    assert np.abs(slopes).max() < 0.2


@given(st.integers(0, 99), st.integers(0, 20))
def test_symbols_that_seldom_shared_a_date_hardly_move_each_other(seed, shared):
    rng, days = np.random.default_rng(seed), np.r_[np.arange(2000), np.arange(2000 - shared, 4000)]
    inputs, targets = rng.normal(size=(len(days), 3)), rng.normal(size=(len(days), 1))
    assert np.abs(fit_peer_slopes(inputs, targets, np.ones(len(days)), days)).max() < 0.1
