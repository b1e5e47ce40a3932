import numpy as np
import openpyxl
import pandas as pd
import pytest
from holidays import financial_holidays

from cganuc_tf import ReturnForecaster
from cganuc_tf.data.market import read_market
from cganuc_tf.data.price_staleness import check_holdings_current
from cganuc_tf.data.weights import read_weights
from cganuc_tf.errors import UserError
from cganuc_tf.pipelines.cli import main

WEEKDAYS = pd.bdate_range("2022-01-03", "2024-06-28", name="date").as_unit("us")


def create_closes(seed, exchange=None, dates=WEEKDAYS):
    if exchange:
        dates = dates.difference(pd.to_datetime(list(financial_holidays(exchange, years=range(2022, 2025)))))
    return pd.Series(100 * np.exp(np.random.default_rng(seed).normal(0, 0.01, len(dates)).cumsum()), dates)


@pytest.fixture(scope="module")
def model():
    return ReturnForecaster(settings={"feature_epochs": 1, "gan_epochs": 0}).fit(create_closes(0)[:200])


@pytest.mark.parametrize("end", ["2024-02-16", "2024-05-06", "2024-01-15", "2024-04-01", "2024-06-23"])
def test_holidays_and_weekends_are_not_staleness(end):
    market = {exchange: create_closes(0, exchange)[:end] for exchange in ("XNYS", "XSHG", "XJPX", "XLON")}
    market["daily"] = create_closes(1, dates=pd.date_range("2022", end))
    check_holdings_current(market, market)
    market["XNYS"] = market["XNYS"][:-4]
    with pytest.raises(UserError, match=r"stale holding: XNYS has no close after [-\d]+\. Update"):
        check_holdings_current(market, market)


def test_forward_filled_holding_is_stale_and_constant_cash_is_not():
    market = {"A": create_closes(0), "B": create_closes(1)[:-10].reindex(WEEKDAYS).ffill(), "C": create_closes(0) ** 0}
    check_holdings_current(market, ["A", "C"])
    with pytest.raises(UserError, match="B repeats its close of 2024-06-14"):
        check_holdings_current(market, market)


@pytest.mark.filterwarnings("ignore:These forecasts start from an older close")
def test_portfolio_is_forecast_from_the_latest_closes(model):
    market = {"US": create_closes(0, "XNYS")[:"2024-02-16"], "CN": create_closes(1, "XSHG")[:"2024-02-16"]}
    market["US"].iloc[-3:] *= [0.92, 0.85, 0.93]
    outlook = model.outlook(market, weights={"US": 0.999, "CN": 0.001}).groupby("symbol").last()
    assert outlook.from_date["(portfolio)"] == pd.Timestamp("2024-02-16")
    assert outlook.var_95["(portfolio)"] == pytest.approx(outlook.var_95["US"], rel=0.01)
    with pytest.raises(UserError, match="CN has no close"):
        model.forecast(market | {"CN": market["CN"][:-10]}, weights="equal")


@pytest.mark.parametrize("command", ["run", "backtest"])
def test_commands_refuse_a_stale_holding_before_any_work(tmp_path, capsys, command):
    pd.DataFrame({"AAA": create_closes(0), "BBB": create_closes(1)[:-5]}).to_csv(tmp_path / "prices.csv")
    assert main([command, f"--data={tmp_path / 'prices.csv'}", "--weights=equal", f"--out={tmp_path / 'out'}"]) == 2
    assert "BBB has no close" in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_forecaster_refuses_or_adjusts_a_split(model):
    closes = create_closes(2).to_numpy()
    unadjusted = np.r_[4 * closes[:-20], closes[-20:]]
    for method in (ReturnForecaster().fit, model.forecast, model.outlook):
        with pytest.raises(UserError, match=f"split.* {len(closes) - 20}=4:1"):
            method(unadjusted)
    expected = model.outlook(closes)
    pd.testing.assert_frame_equal(model.outlook(unadjusted, splits={len(closes) - 20: 4}), expected)
    assert model.outlook(unadjusted, real_moves=[len(closes) - 20]).var_95.iloc[-1] > 2 * expected.var_95.iloc[-1]


def test_stray_punctuation_is_the_same_symbol_unless_dates_overlap(tmp_path):
    closes = create_closes(0)[:30].rename("close")
    parts = {"MSFT": closes[:-2], "MSFT.": closes[-2:], "BP": closes, "BP.": 2 * closes}
    pd.concat(parts, names=["symbol"]).to_csv(tmp_path / "prices.csv")
    market = read_market(tmp_path / "prices.csv")
    assert {symbol: len(own) for symbol, own in market.items()} == {"BP": 30, "BP.": 30, "MSFT": 30}
    assert read_weights("msft.=0.5,bp.=0.5", market) == {"BP.": 0.5, "MSFT": 0.5}


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_weights_written_as_percentages_are_fractions(tmp_path, suffix):
    path = tmp_path / f"weights.{suffix}"
    path.write_text("symbol,weight\nA,5%\nB,4%\n")
    if suffix == "xlsx":
        workbook = openpyxl.Workbook()
        for row in (["symbol", "weight"], ["A", 0.05], ["B", 0.04]):
            workbook.active.append(row)
        workbook.active["B2"].number_format = workbook.active["B3"].number_format = "0%"
        workbook.save(path)
    assert read_weights(str(path), ["A", "B"]) == pytest.approx({"A": 0.05, "B": 0.04})
