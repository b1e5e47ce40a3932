import numpy as np
import pytest
from simulated_prices import closes_from

from cganuc_tf.portfolio import Portfolio
from cganuc_tf.risk import risk_columns

DRAWS = 2000


def pair(correlation, days=1500):
    returns = 0.01 * np.random.default_rng(0).multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], days)
    return {"A": closes_from(returns[:, 0], "A"), "B": closes_from(returns[:, 1], "B")}


def contributions(market, weights, date):
    portfolio, rng = Portfolio(market, weights, 5), np.random.default_rng(1)
    dates = portfolio.dates[portfolio.dates == date]
    draws = {symbol: rng.normal(size=(1, DRAWS, 1)) for symbol in weights}
    placed = [
        portfolio.contribution(name, own, portfolio.placing(name, dates, DRAWS, [0])) for name, own in draws.items()
    ]
    return draws, placed


@pytest.mark.parametrize(("correlation", "second"), [(0.8, 0.5), (0.8, -0.5), (0.0, 0.5), (-0.6, 0.5)])
def test_value_at_risk_follows_the_dependence_and_margins_stay(correlation, second):
    market = pair(correlation)
    market["B"] = market["B"].drop(market["B"].index[3::50])  # its own holidays
    draws, placed = contributions(market, {"A": 0.5, "B": second}, market["A"].index[-1])
    true_spread = np.sqrt(0.5 + second * correlation)
    assert risk_columns(sum(placed))["var_95"].item() == pytest.approx(1.645 * true_spread, rel=0.12)
    np.testing.assert_array_equal(np.sort(placed[1] / second, axis=1), np.sort(draws["B"], axis=1))


def test_later_prices_change_no_joint_draw():
    market, weights = pair(0.5), {"A": 0.5, "B": 0.5}
    date = market["A"].index[900]
    known = {symbol: closes[:date] for symbol, closes in market.items()}
    np.testing.assert_array_equal(contributions(market, weights, date)[1], contributions(known, weights, date)[1])
