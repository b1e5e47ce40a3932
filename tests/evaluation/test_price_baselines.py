import numpy as np
import pandas as pd
import pytest
from arch import arch_model
from arch.univariate import SkewStudent
from scipy import stats

from cganuc_tf.backtest.forecasts import Forecasts, baseline_drawer
from cganuc_tf.baselines import garch
from cganuc_tf.baselines.climatology import climatology_draws
from cganuc_tf.baselines.garch import Garch, GarchForecaster
from cganuc_tf.errors import UserError
from cganuc_tf.evaluation import scores

MODEL = Garch(mean=0.03, omega=0.03, alpha=0.03, gamma=0.12, beta=0.88, degrees_of_freedom=6.0, skew=-0.3)


def garch_draws(closes, train_end, origins, horizon, n_draws, seed):
    return GarchForecaster(closes, train_end).draws(origins, horizon, n_draws, seed)


BASELINES = pytest.mark.parametrize("baseline", [climatology_draws, garch_draws])


@pytest.fixture(scope="module")
def returns():
    return MODEL.simulate(1.0, 1, 900, np.random.default_rng(0))[0]


@pytest.fixture(scope="module")
def closes(returns):
    return 100 * np.exp(returns.cumsum() / 100)


@BASELINES
def test_later_prices_change_no_forecast(baseline, closes):
    origins = np.arange(599, 700)
    changed = closes.copy()
    changed[651:] *= np.random.default_rng(0).uniform(0.01, 100, len(closes) - 651)
    expected = baseline(closes, 600, origins, 5, 50, seed=1)
    assert (expected.shape, expected.dtype) == ((101, 50, 5), np.float32)
    np.testing.assert_array_equal(baseline(changed, 600, origins, 5, 50, seed=1)[:52], expected[:52])
    np.testing.assert_array_equal(baseline(closes[:600], 600, origins[:1], 5, 50, seed=1), expected[:1])
    assert not np.array_equal(baseline(closes, 600, origins, 5, 50, seed=2), expected)


def test_garch_reacts_to_the_close_of_the_origin(closes):
    crashed = closes.copy()
    crashed[650] *= 0.85
    calm, shaken = (garch_draws(prices, 600, np.array([650]), 1, 500, 0).std() for prices in (closes, crashed))
    assert shaken > 2 * calm


def test_climatology_draws_whole_past_paths():
    draws = climatology_draws(np.array([1.0, 2, 3, 6, 1000]), 4, np.array([4]), 2, 50, 0)
    assert {tuple(path) for path in draws[0]} == {(1, 2), (0.5, 2)}


def test_variances_and_shocks_agree_with_arch(returns):
    reference = arch_model(returns, p=1, o=1, q=1, dist="skewt").fix(list(vars(MODEL).values()))
    variances = MODEL.variances(returns, first_variance=1.0)
    np.testing.assert_allclose(variances[200:-1], reference.conditional_volatility[200:] ** 2)
    shocks = MODEL.shocks((50_000,), np.random.default_rng(0))
    assert stats.kstest(shocks, lambda values: SkewStudent().cdf(values, [6.0, -0.3])).pvalue > 0.01


def create_illiquid_closes(trading_rate):
    rng = np.random.default_rng(1)
    return np.exp(np.cumsum(rng.normal(0, 0.03, 1200) * (rng.random(1200) < trading_rate)))


@pytest.mark.parametrize("trading_rate", [0.05, 0.3])
def test_substitute_fit_matches_climatology_on_illiquid_prices(trading_rate):
    closes, origins = create_illiquid_closes(trading_rate), np.arange(800, 1190, 3)
    actual = closes[origins + 5] / closes[origins] - 1
    garch_score, climatology_score = (
        scores.crps(baseline(closes, 800, origins, 5, 300, 0)[..., -1], actual).mean()
        for baseline in (garch_draws, climatology_draws)
    )
    assert garch_score < 1.03 * climatology_score


def test_substitute_fit_is_stored_in_the_notes(closes, tmp_path):
    notes = []
    for symbol, prices in {"LIQUID": closes, "THIN": create_illiquid_closes(0.3)}.items():
        baseline_drawer(5, 10, 0, notes)(symbol, pd.Series(prices), np.array([800]))
    Forecasts(pd.DataFrame({"crps": [1.0]}), notes).write(tmp_path)
    (note,) = Forecasts.read([tmp_path, tmp_path]).describe_notes()
    assert note.startswith("THIN, in 2 fit(s): ") and "normal quasi-likelihood" in note


def test_grid_search_estimates_the_dynamics_when_every_optimizer_fails(closes, monkeypatch):
    expected = GarchForecaster(closes, 800)
    monkeypatch.setattr(garch, "_maximize_likelihood", lambda *arguments: None)
    actual = GarchForecaster(closes, 800)
    assert "grid search" in actual.notes[0] and not expected.notes
    assert scores.correlation(actual.variances, expected.variances) > 0.9
    white_noise = np.random.default_rng(0).normal(size=3000)
    assert garch.fit_garch(white_noise)[0].variances(white_noise, 1.0).std() < 0.05


def test_back_filled_closes_do_not_change_the_fit(closes):
    assert GarchForecaster(np.pad(closes, (300, 0), "edge"), 1100).model == GarchForecaster(closes, 800).model


@BASELINES
def test_too_few_prices_are_refused(baseline, closes):
    with pytest.raises(UserError, match="training prices"):
        baseline(closes, 4, np.array([10]), 5, 10, 0)


@pytest.mark.parametrize(("baseline", "expected"), [(garch_draws, 0.01618), (climatology_draws, 0.01649)])
def test_known_scores_on_the_nasdaq_100(shared_data, baseline, expected):
    prices = pd.read_csv(shared_data / "prices" / "nasdaq100.csv", skiprows=[1, 2], index_col=0)["Close"]
    closes, first = prices.to_numpy(), prices.index.searchsorted("2018-01-01")
    origins = np.arange(first, len(closes) - 5)
    draws = baseline(closes, first, origins, 5, 1000, 0)[:, :, -1]
    assert len(origins) == 2045
    actual = closes[origins + 5] / closes[origins] - 1
    assert scores.crps(draws, actual).mean() == pytest.approx(expected, rel=0.003)
