import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated_prices import closes_from, random_walk, related_market

from cganuc_tf.data.market import Market, check_market, read_market
from cganuc_tf.data.refits import check_portfolio_dates, forecast_origins, refit_dates, split_date
from cganuc_tf.data.weights import read_weights
from cganuc_tf.errors import UserError
from cganuc_tf.pipelines.cli import main


@pytest.fixture(scope="module")
def market():
    """One symbol lists late, and one keeps other holidays."""
    full = related_market(700, ["AAA", "BBB", "CCC"])
    return {"AAA": full["AAA"], "BBB": full["BBB"][520:], "CCC": full["CCC"].drop(full["CCC"].index[7::30])}


def write(market, layout, folder):
    if layout == "folder":
        for symbol, closes in market.items():
            closes.rename("Close").to_csv(folder / f"{symbol}.csv")
        (folder / "notes.md").write_text("Not prices.")
        return folder
    long = pd.concat(market, names=["Ticker", "Date"]).rename("Close").sample(frac=1, random_state=0)
    (long if layout == "long" else long.unstack("Ticker")).to_csv(folder / "prices.csv")
    return folder / "prices.csv"


@pytest.mark.parametrize("layout", ["long", "wide", "folder"])
def test_every_layout_gives_the_same_market(market, layout, tmp_path):
    path = write(market, layout, tmp_path)
    read = read_market(path)
    assert list(read) == list(market)
    for symbol, closes in market.items():
        pd.testing.assert_series_equal(read[symbol], closes, check_freq=False)
    assert list(read_market(path, symbol="ccc, aaa")) == ["AAA", "CCC"]
    with pytest.raises(UserError, match=r"no symbol 'ZZZ'.*AAA, BBB, CCC"):
        read_market(path, symbol="AAA,ZZZ")


def test_a_market_survives_its_artifact(market, tmp_path):
    Market(market, ["A note."]).write(tmp_path)
    read = Market.read(tmp_path)
    assert read.notes == ["A note."]
    pd.testing.assert_series_equal(read.closes["CCC"], market["CCC"])


def test_inspect_names_the_symbol_of_an_unadjusted_split(market, tmp_path, capsys):
    split = market["AAA"].where(market["AAA"].index < "2002-06-03", market["AAA"] / 4)
    assert main(["inspect", "--json", "--data", str(write(market | {"AAA": split}, "long", tmp_path))]) == 0
    understood = json.loads(capsys.readouterr().out)
    (note,) = understood["notes"]
    assert note.startswith("AAA: ") and "2002-06-03" in note and "unadjusted split" in note
    assert understood["by_symbol"]["BBB"]["rows"] == 181


def test_faulty_folders_are_refused(market, tmp_path):
    with pytest.raises(UserError, match=r"holds no price files.*--pipeline image"):
        read_market(tmp_path)
    market["AAA"].to_csv(write(market, "folder", tmp_path) / "AAA.csv.gz")
    with pytest.raises(UserError, match="both hold AAA"):
        read_market(tmp_path)


@pytest.mark.parametrize(
    ("prices", "message"),
    [
        ({}, "no symbols"),
        ({"A": [1.0, 2.0]}, "A have no dates"),
        ({"A": -closes_from([0.1])}, "A: .*above zero"),
        (pd.DataFrame({"Open": [1.0], "Close": [1.0]}), "Pick the column of closes"),
    ],
)
def test_faulty_python_markets_are_refused(prices, message):
    with pytest.raises(UserError, match=message):
        check_market(prices)


def test_weights_in_every_form(tmp_path):
    symbols, expected = ["AAPL", "EURUSD=X", "KO"], {"AAPL": 0.6, "EURUSD=X": -0.4}
    (tmp_path / "weights.csv").write_text("symbol,weight\nAAPL,0.6\nEURUSD=X,-0.4\nKO,0\n")
    for given_weights in ("aapl=0.6, EURUSD=X=-0.4", str(tmp_path / "weights.csv"), expected):
        assert read_weights(given_weights, symbols) == expected
    assert read_weights("equal", symbols) == dict.fromkeys(symbols, 1 / 3)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ("Z=1", "'Z', which has no prices"),
        ("A=60,B=40", "sum to 100"),
        ("A=0", "sum to 0"),
        ("A=nan", "not a number"),
        ("A=1,a=1", "twice"),
        ("weights.csv", "no file of weights"),
    ],
)
def test_faulty_weights_are_refused(weights, message):
    with pytest.raises(UserError, match=message):
        read_weights(weights, ["A", "B"])


LONG = closes_from(random_walk(2600, 0), start="2000-03-15")


@given(st.integers(1900, 2600), st.sampled_from([1, 3, 12]))
def test_newer_prices_move_no_refit(days, months):
    earlier, later = (refit_dates({"X": closes}, 5, None, None, months) for closes in (LONG[:days], LONG))
    assert earlier == later[: len(earlier)]
    assert set(np.diff([12 * day.year + day.month for day in pd.DatetimeIndex(later)])) == {months}


def test_refits_keep_to_the_calendar_whatever_the_start():
    assert refit_dates({"X": LONG}, 5, "2008-05-07", None, 12) == ["2008-05-07", "2009-01-01", "2010-01-01"]
    assert len(refit_dates({"X": LONG[:200]}, 5, None, None, 12)) == 1
    with pytest.raises(UserError, match="Choose a date from"):
        refit_dates({"X": LONG}, 5, "2000-04-01", None, 12)


def test_one_date_splits_all_and_a_late_listing_joins_with_a_full_window(market):
    start = split_date(market, 5, None, 60)
    origins = forecast_origins(market | {"FLAT": market["AAA"] * 0 + 1}, start, 5, 60)
    assert set(origins) == set(market)
    for symbol in ("AAA", "CCC"):
        first = origins[symbol][0]
        assert market[symbol].index[first - 1] < pd.Timestamp(start) <= market[symbol].index[first]
    assert origins["BBB"][0] == 60


def test_a_portfolio_that_is_never_forecast_is_refused(market):
    with pytest.raises(UserError, match="no date on which all of AAA, BBB"):
        check_portfolio_dates(market, {"AAA": 0.5, "BBB": 0.5}, ["2003-01-01"], 5, 200)


def test_real_files_of_many_symbols(shared_data):
    expected = json.loads((shared_data / "price-exports" / "expected.json").read_text(encoding="utf-8"))
    for name in (name for name in expected if "multi_ticker" in name):
        read = read_market(shared_data / "price-exports" / name)
        assert len(read) > 1 and len(read[expected[name]["symbol"]]) == expected[name]["rows"]
