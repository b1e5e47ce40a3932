import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cganuc_tf.data.market import read_market
from cganuc_tf.data.price_events import parse_events
from cganuc_tf.data.price_moves import screen_closes
from cganuc_tf.data.price_split_odds import MIN_MOVE
from cganuc_tf.data.prices import check_prices, read_price_file, read_prices
from cganuc_tf.errors import UserError
from cganuc_tf.pipelines.cli import main

DATES = pd.bdate_range("2020-01-01", periods=400, name="Date").as_unit("us")
SPLIT_INDEX, SPLIT_DATE = 300, "2021-02-24"
RATIOS = st.sampled_from([1.5, 2, 3, 4, 7, 10, 20, 1 / 2, 1 / 8, 1 / 10, 1 / 100])


def create_closes(seed=0, volatility=0.01):
    return pd.Series(100 * np.exp(np.random.default_rng(seed).normal(0, volatility, len(DATES)).cumsum()), DATES)


def plant_split(closes, ratio, index=SPLIT_INDEX):
    return closes * np.where(np.arange(len(closes)) < index, ratio, 1)


def create_bars(closes, volume_factor=1):
    volume = 1e6 * np.where(np.arange(len(closes)) == SPLIT_INDEX, volume_factor, 1)
    spread = 1 + 0.01 * np.sqrt(volume / 1e6)
    return pd.DataFrame({"Close": closes, "High": closes * spread, "Low": closes / spread, "Volume": volume})


@pytest.fixture
def write_csv(tmp_path):
    def write_frame(frame, name="prices.csv"):
        frame.to_csv(tmp_path / name)
        return tmp_path / name

    return write_frame


@given(RATIOS, st.integers(1, len(DATES) - 1), st.integers(0, 100), st.booleans())
def test_split_is_found_at_any_index(ratio, index, seed, is_dated):
    closes = plant_split(create_closes(seed), ratio, index)
    (suspect,) = screen_closes(closes if is_dated else closes.reset_index(drop=True)).suspects
    assert suspect.label == (f"{DATES[index]:%Y-%m-%d}" if is_dated else str(index))
    assert float(suspect.ratio) == pytest.approx(ratio, rel=0.05)


@given(RATIOS, st.integers(1, len(DATES) - 1), st.integers(1, len(DATES)))
def test_declared_split_restores_the_returns_whatever_follows(ratio, index, end):
    closes, events = create_closes(), parse_events({DATES[index]: ratio}, None)
    screened = screen_closes(plant_split(closes, ratio, index)[:end], events)
    np.testing.assert_allclose(np.diff(np.log(screened.closes)), np.diff(np.log(closes[:end])), atol=1e-12)
    assert not screened.suspects


@given(st.integers(0, 1000), st.floats(0.005, 0.1))
def test_random_walk_is_unchanged(seed, volatility):
    screened = screen_closes(closes := create_closes(seed, volatility))
    assert screened.closes.equals(closes) and not screened.suspects


def test_two_nearby_splits_are_both_found():
    assert len(screen_closes(plant_split(plant_split(create_closes(), 1.5), 10, SPLIT_INDEX - 3)).suspects) == 2


@pytest.mark.parametrize("factor", [0.85, 0.7, 0.58, 1.35])
def test_jump_between_split_ratios_is_real(factor):
    assert not screen_closes(plant_split(create_closes(), 1 / factor)).suspects


def test_error_gives_declarations_that_resolve_it(write_csv):
    closes = create_closes()
    path = write_csv(unadjusted := plant_split(closes, 1.5).rename("Close"))
    with pytest.raises(UserError, match=f"--splits {SPLIT_DATE}=3:2 .*--real_moves {SPLIT_DATE}"):
        read_prices(path)
    np.testing.assert_allclose(read_prices(path, splits=f"{SPLIT_DATE}=3:2"), closes)
    for real_moves in (SPLIT_DATE, [DATES[SPLIT_INDEX]], "all"):
        np.testing.assert_allclose(accepted := read_prices(path, real_moves=real_moves), unadjusted)
        assert not screen_closes(check_prices(accepted[100:])).suspects


def test_declarations_apply_to_their_symbol_alone(write_csv):
    closes = create_closes()
    path = write_csv(pd.DataFrame({"A": plant_split(closes, 4), "B": plant_split(closes, 0.1), "C": closes}))
    with pytest.raises(UserError, match=f"--splits A:{SPLIT_DATE}=4:1,B:{SPLIT_DATE}=1:10"):
        read_market(path)
    with pytest.raises(UserError, match=f"--splits B:{SPLIT_DATE}=1:10 "):
        read_market(path, real_moves=f"a:{SPLIT_DATE}")
    with pytest.raises(UserError, match="does not explain"):
        read_market(path, splits=f"{SPLIT_DATE}=4")
    for adjusted in read_market(path, splits=f"A:{SPLIT_DATE}=4,B:{SPLIT_DATE}=1:10").values():
        np.testing.assert_allclose(adjusted, closes)


@pytest.mark.parametrize("text", ["2021-02-24", "2021-02-24=0", "2021-02-24=1:0", "2021-13-01=2", "soon=2", "all=2"])
def test_malformed_declaration_is_refused(text):
    with pytest.raises(UserError, match="--splits"):
        parse_events(text, None)


@pytest.mark.parametrize(("heading", "default", "cell"), [("Stock Splits", 0, 4.0), ("splitFactor", 1, "4:1")])
@pytest.mark.parametrize("planted_ratio", [1, 4])
def test_split_column_adjusts_only_unadjusted_closes(write_csv, heading, default, cell, planted_ratio):
    closes, cells = create_closes(), [cell if date == DATES[SPLIT_INDEX] else default for date in DATES]
    file = read_price_file(write_csv(pd.DataFrame({"Close": plant_split(closes, planted_ratio), heading: cells})))
    np.testing.assert_allclose(file.closes, closes)
    assert len(file.notes) == (planted_ratio != 1)


@pytest.mark.parametrize("layout", ["single", "long", "wide", "joined"])
def test_volume_and_range_distinguish_a_crash_from_a_split(write_csv, layout):
    def write_bars(volume_factor):
        bars = create_bars(plant_split(create_closes(volatility=0.02), 2), volume_factor)
        by_symbol = {"A": bars, "B": create_bars(create_closes(1))}
        wide = pd.concat(by_symbol, axis=1, names=["Ticker", "Price"]).swaplevel(axis=1)
        frames = {
            "single": bars,
            "long": pd.concat(by_symbol, names=["Symbol"]),
            "wide": wide,
            "joined": wide.set_axis([f"{symbol}.{field}" for field, symbol in wide], axis=1),
        }
        return write_csv(frames[layout])

    crash = read_prices(write_bars(25), "A")
    assert crash.iloc[SPLIT_INDEX] < 0.55 * crash.iloc[SPLIT_INDEX - 1]
    assert not screen_closes(check_prices(crash)).suspects
    with pytest.raises(UserError, match="split"):
        read_prices(write_bars(2), "A")


def test_large_change_over_a_recent_gap_is_refused(write_csv):
    closes = plant_split(create_closes(), 1.15).rename("Close")
    with pytest.raises(UserError, match="gap would count as one day"):
        read_prices(write_csv(closes.drop(DATES[200:SPLIT_INDEX])))
    assert len(read_prices(write_csv(closes.drop(DATES[200:SPLIT_INDEX])), real_moves=SPLIT_DATE)) == 300


@pytest.mark.parametrize("command", ["run", "backtest"])
def test_commands_refuse_a_split_before_any_work(write_csv, tmp_path, capsys, command):
    path = write_csv(plant_split(create_closes(), 4).rename("Close"))
    assert main([command, f"--data={path}", f"--out={tmp_path / 'out'}"]) == 2
    assert "split" in capsys.readouterr().err and not (tmp_path / "out").exists()
    assert main(["inspect", "--json", f"--data={path}", f"--splits={SPLIT_DATE}=4"]) == 0
    assert json.loads(capsys.readouterr().out)["first_close"] == pytest.approx(create_closes().iloc[0])


def test_no_real_move_is_refused_even_soon_after_it(shared_data):
    frames = [pd.read_parquet(path) for path in (shared_data / "ohlcv").glob("*.parquet")]
    checked_count = 0
    for symbol, history in pd.concat(frames).set_index("date").groupby("symbol"):
        closes = history["close"].astype(float)
        for index in np.flatnonzero(np.abs(np.log(closes).diff()) > 1.5 * MIN_MOVE):
            for later_count in (0, 2, 10):
                bars = history[max(0, index - 70) : index + later_count + 1]
                for load_bars in (None, bars.copy):
                    assert not screen_closes(closes[bars.index], load_bars=load_bars).suspects, symbol
            checked_count += 1
    assert checked_count > 50


def test_a_fall_of_a_few_ticks_in_an_illiquid_penny_stock_is_no_split():
    ticks = np.repeat([12, 4, 5, 6, 8, 9, 10, 14, 16, 14, 13], [70, 3, 2, 5, 1, 2, 15, 6, 4, 2, 90])
    closes = pd.Series(ticks / 32, pd.bdate_range("1990-01-02", periods=len(ticks)))
    assert not screen_closes(closes).suspects
