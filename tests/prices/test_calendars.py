import json

import holidays
import numpy as np
import pandas as pd
import pytest
from command_line import cganuc
from hypothesis import given
from hypothesis import strategies as st

from cganuc_tf import ReturnForecaster, UserError, read_prices
from cganuc_tf.data.calendars import compute_next_dates, detect_calendar
from cganuc_tf.data.prices import bundled_path


def make_trading_days(exchange, end):
    closures = list(holidays.financial_holidays(exchange, years=range(2015, 2027)))
    return pd.bdate_range(end=end, periods=600, freq="C", holidays=closures)


def format_next_dates(dates, count, calendar=None):
    return compute_next_dates(dates, count, calendar).strftime("%m-%d").tolist()


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        (make_trading_days("XNYS", "2024-07-02"), ["07-03", "07-05", "07-08"]),
        (make_trading_days("XLON", "2024-08-22"), ["08-23", "08-27", "08-28"]),
        (make_trading_days("XJPX", "2024-12-27"), ["12-30", "01-06", "01-07"]),
        (pd.date_range(end="2024-12-24", periods=400), ["12-25", "12-26", "12-27"]),
        (pd.bdate_range(end="2024-12-24", periods=400), ["12-25", "12-26", "12-27"]),
        (pd.date_range(end="2024-12-18", periods=100, freq="W-WED"), ["12-25", "01-01", "01-08"]),
    ],
)
def test_the_next_dates_follow_the_history(dates, expected):
    assert format_next_dates(dates, 3) == expected


@given(st.sampled_from(["XNYS", "XLON", "XJPX", "XASX", "XTSE", "XHKG", "BVMF"]), st.integers(0, 1000))
def test_missing_rows_hide_no_exchange_and_invent_none(exchange, seed):
    is_kept = np.random.default_rng(seed).random(600) > 0.03
    assert detect_calendar(make_trading_days(exchange, "2025-06-30")[is_kept]) == exchange
    assert detect_calendar(pd.bdate_range(end="2025-06-30", periods=600)[is_kept]) == "none"


def test_a_named_calendar_overrides_the_history():
    dates = make_trading_days("XNYS", "2024-07-03")
    assert format_next_dates(dates, 1, "lse") == format_next_dates(dates, 1, "none") == ["07-04"]
    with pytest.raises(UserError, match=r"no calendar 'Narnia'.*XNYS"):
        compute_next_dates(dates, 1, "Narnia")


def test_the_bundled_forecast_skips_new_years_day(tmp_path, capsys):
    prices = read_prices(bundled_path())[-400:]
    model = ReturnForecaster(horizon=1, settings={"feature_epochs": 1, "gan_epochs": 0}).fit(prices)
    assert model.outlook(prices)["date"].tolist() == [pd.Timestamp("2019-01-02")]
    assert cganuc("inspect", "--json") == 0
    assert json.loads(capsys.readouterr().out)["calendar"] == "XNYS"
    model.save(tmp_path / "model")
    assert cganuc("predict", "--model", tmp_path / "model", "--data", bundled_path(), "--calendar", "none") == 0
    assert "2019-01-01" in capsys.readouterr().out
