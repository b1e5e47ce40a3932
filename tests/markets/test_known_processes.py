"""The default model on prices whose truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated_prices import closes_from, garch_returns, random_walk, trending_returns, true_garch_draws

from cganuc_tf import ReturnForecaster
from cganuc_tf.backtest.forecasts import Forecasts, baseline_drawer, forecast_period, model_drawer
from cganuc_tf.backtest.report import BacktestReport
from cganuc_tf.backtest.tails import check_tails, tail_findings
from cganuc_tf.baselines.garch import GarchForecaster
from cganuc_tf.data.options import TradingOptions
from cganuc_tf.data.price_windows import windows_ending_at
from cganuc_tf.evaluation import scores
from cganuc_tf.risk import MIN_RISK_DRAWS

TRAINING_DAYS, DAYS, DRAWS = 4000, 6000, 300
ORIGINS = np.arange(TRAINING_DAYS, DAYS - 5)


def backtest(returns):
    closes = closes_from(returns)
    model = ReturnForecaster(settings={"draws": DRAWS}).fit(closes[:TRAINING_DAYS])
    drawers = model_drawer(model.predictor_, {"X": closes}, {"X": ORIGINS}), baseline_drawer(5, MIN_RISK_DRAWS, 0)
    rows = [forecast_period({"X": closes}, {"X": ORIGINS}, 5, drawer, {}).rows for drawer in drawers]
    return model, BacktestReport(Forecasts(pd.concat(rows)), {"X": closes}, 5, TradingOptions())


@pytest.fixture(scope="module")
def on_garch():
    return backtest(garch_returns(DAYS, 0))


@pytest.fixture(scope="module")
def on_noise():
    return backtest(random_walk(DAYS, 0))


def test_crps_is_near_that_of_the_true_garch(on_garch):
    _, report = on_garch
    truth = true_garch_draws(garch_returns(DAYS, 0), ORIGINS, DRAWS)
    best = scores.crps(truth, report.assets["cgan_uc"]["actual"].to_numpy()).mean()
    assert report.metrics["models"]["cgan_uc"]["crps"] < 1.015 * best
    assert not report.reasons


def test_halved_risk_fails_the_verdict(on_garch):
    rows = on_garch[1].assets["cgan_uc"]
    halved = rows.assign(**{name: rows[name] / 2 for name in rows if name.startswith(("var_", "es_"))})
    findings = tail_findings({"cgan_uc": halved}, 5)
    assert findings["var_99_5d"]["cgan_uc"]["forecasts"] == len(ORIGINS) // 5
    assert max(findings["var_95_1d"]["cgan_uc"]["p_values"]["X"][name] for name in ("kupiec", "shortfall")) < 0.01
    assert check_tails(findings, "its")[0].startswith("UNDERSTATES RISK")


def test_a_random_walk_shows_no_skill_and_no_profit(on_noise):
    remarks = " ".join(on_noise[1].remarks)
    assert "No skill is shown" in remarks and "Nothing beats buy and hold" in remarks
    assert "better than" not in remarks
    assert not on_noise[1].reasons


def test_a_planted_signal_is_found():
    _, report = backtest(trending_returns(DAYS, 0))
    assert report.metrics["return_skill"]["found"]
    assert "better than garch, fhs, climatology" in report.remarks[0]
    trading = report.metrics["trading"]
    assert trading["prediction"]["sharpe_gain_interval"][0] > 0


def test_intervals_widen_where_the_model_has_been_too_sure(on_noise):
    """Returns that follow one another add up to more over five days than their daily volatility suggests."""
    predictor = on_noise[0].predictor_
    closes = closes_from(np.convolve(random_walk(1200, 1), np.ones(4) / 2, "valid")).to_numpy()
    origins = np.arange(300, len(closes) - 5)
    raw, actual = {"closes": windows_ending_at(closes, origins, 250)}, closes[origins + 5] / closes[origins] - 1

    def coverage(gain):
        draws = replace(predictor, recipe=replace(predictor.recipe, adaptation=gain)).draw(raw, DRAWS, 0)["draws"]
        return scores.coverage(scores.pit(draws[..., -1], actual, np.random.default_rng(0)), 0.9)

    fixed, default, full = map(coverage, (0.0, predictor.recipe.adaptation, 1.0))
    assert fixed + 0.03 < default < full
    assert full > fixed + 0.1


def test_garch_stays_sane_on_prices_that_often_stand_still():
    rng = np.random.default_rng(3)
    returns = rng.normal(0, 0.04, 1500) * (rng.random(1500) < 0.3)
    garch = GarchForecaster(closes_from(returns).to_numpy(), 1400)
    for historical in (False, True):
        draws = garch.draws(np.arange(1400, 1500), 1, 200, 0, historical)
        assert abs(np.median(draws)) < 0.005 and np.quantile(np.abs(draws), 0.9) < 0.1
