import numpy as np
import pandas as pd
import pytest
from simulated_prices import closes_from, random_walk

from cganuc_tf.backtest.trading import (
    CERTAIN,
    HOLD,
    PREDICTION,
    SIZED,
    STRATEGIES,
    run_strategies,
    target_positions,
    trade,
)
from cganuc_tf.data.options import TradingOptions

FREE = TradingOptions(cost_bps=0)


def signals(closes, mean, seed=0):
    spread = np.random.default_rng(seed).uniform(1, 2, len(closes))
    columns = {"mean": mean, "mean_1d": 0.0, "uncertainty": spread, "garch_stddev": spread}
    return pd.DataFrame({"symbol": closes.name, **columns}, closes.index).fillna(0).reset_index()


def test_a_trade_is_made_at_the_close_after_its_signal_and_pays_its_cost():
    closes = closes_from(np.log([2, 1.1, 1.2, 0.5]))
    returns, traded = trade(pd.DataFrame({"own": [1.0, 0.5, 0.0]}, closes.index[:3]), closes, cost=0.01)
    assert list(returns.index) == list(closes.index[2:])  # the doubling on the day after the signal is missed
    np.testing.assert_allclose(traded["own"], [1, 0.5, 0.6 / 1.1])
    np.testing.assert_allclose(returns["own"] + 1, [1.1 * 0.99, 1.1 * 0.995, 1 - 0.01 * 0.6 / 1.1])


@pytest.mark.parametrize(("days_foreseen", "wins"), [(1, False), (2, True)])
def test_only_foresight_that_can_be_traded_wins(days_foreseen, wins):
    closes = closes_from(random_walk(1500, 0))
    account = run_strategies(signals(closes, closes.pct_change().shift(-days_foreseen)), {"X": closes}, 1, FREE)
    assert account.findings(PREDICTION)["beats_buy_and_hold"] is wins


def test_luck_is_rarely_called_profit():
    claims = []
    for seed in range(10):
        closes = closes_from(random_walk(400, seed))
        account = run_strategies(signals(closes, random_walk(401, seed + 50)), {"X": closes}, 5, FREE)
        claims.append(any(account.findings(name)["beats_buy_and_hold"] for name in STRATEGIES))
    assert sum(claims) <= 1


def test_buy_and_hold_is_never_rebalanced_and_waits_for_a_listing():
    market = {"A": closes_from(np.full(200, 0.01), "A"), "B": closes_from(np.full(200, -0.01), "B")[100:]}
    rows = pd.concat([signals(closes, 1.0) for closes in market.values()])
    account = run_strategies(rows, market, 5, FREE)
    assert account.equity[HOLD].iloc[-1] == pytest.approx((np.exp(1.79) + np.exp(-0.79)) / 2)
    assert (account.traded[HOLD] > 1e-9).sum() == 2


def test_findings_by_hand():
    closes = closes_from(np.r_[np.zeros(30), np.log([1.5, 0.6]), np.zeros(250)])
    findings = run_strategies(signals(closes, 1.0), {"X": closes}, 5, TradingOptions(cost_bps=100)).findings(HOLD)
    assert findings["total_return"] == pytest.approx(0.99 * 0.9 - 1)
    assert findings["max_drawdown"] == pytest.approx(0.4)
    assert findings["yearly_turnover"] == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize("short", [False, True])
def test_thresholds_come_from_the_past(short):
    closes = closes_from(random_walk(400, 0))
    rows = signals(closes, random_walk(401, 1)).set_index("date")
    changed = rows.copy()
    changed.loc[rows.index[300] :, ["mean", "uncertainty", "garch_stddev"]] *= 50
    before, after = (target_positions(each, 5, TradingOptions(short=short)) for each in (rows, changed))
    pd.testing.assert_frame_equal(before[: rows.index[299]], after[: rows.index[299]])
    assert (after[CERTAIN][rows.index[305] : rows.index[340]] == 0).all()
    assert after[SIZED][rows.index[310]] < 0.05
    assert before[PREDICTION].min() == -short


def test_too_few_days_are_not_traded():
    closes = closes_from(random_walk(30, 0))
    assert run_strategies(signals(closes, 1.0), {"X": closes}, 5, FREE) is None
