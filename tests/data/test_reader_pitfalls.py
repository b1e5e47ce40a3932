"""Files that look sound, and could be misread without a word."""

import io
import tarfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

from cganuc_tf import UserError, read_market, read_prices, read_table
from cganuc_tf.data.image_labels import labelled_index
from cganuc_tf.data.image_sources import open_source
from cganuc_tf.data.prices import check_prices, read_price_file

DAYS = pd.bdate_range("2024-01-02", periods=60, name="Date")
CLOSES = pd.Series(100.25 + np.arange(60), DAYS, name="Close")


@pytest.fixture
def saved(tmp_path):
    def save(frame, **options):
        frame.to_csv(tmp_path / "prices.csv", **options)
        return tmp_path / "prices.csv"

    return save


def test_dates_whose_day_and_month_an_earlier_program_swapped_are_refused(saved):
    swapped = CLOSES.set_axis([day.strftime("%Y-%d-%m" if day.day <= 12 else "%F") for day in DAYS])
    for closes in (swapped, swapped[::-1]):
        with pytest.raises(UserError, match=r"line \d+: 2024-\d\d-\d\d .*day and month"):
            read_prices(saved(closes))
    with pytest.raises(UserError, match=r"2024-02-01 .*2024-01-02"):
        check_prices(swapped)
    assert read_prices(saved(CLOSES.sample(frac=1, random_state=0))).tolist() == CLOSES.tolist()


def test_bars_that_another_time_zone_moved_to_the_day_before_get_a_note(saved):
    in_utc = CLOSES.tz_localize("Asia/Tokyo").tz_convert("UTC")
    assert "time zone" in " ".join(read_price_file(saved(in_utc)).notes)
    every_day = CLOSES.set_axis(pd.date_range("2024-01-01 23:59", periods=60))
    for closes in (CLOSES.shift(16, "h"), CLOSES.shift(-1, "D"), every_day):
        assert read_price_file(saved(closes)).notes == ()


@pytest.mark.parametrize("pattern", ["%Y%m%d1600", "%Y%m%d160000", "%Y%m%d 16:00"])
def test_compact_dates_with_a_time_are_not_unix_times(saved, pattern):
    assert read_prices(saved(CLOSES, date_format=pattern)).index.tolist() == DAYS.tolist()


def test_unix_times_that_begin_like_a_compact_date_stay_unix_times(saved):
    days = pd.bdate_range("1975-06-01", "1976-12-01", name="Date")
    assert read_prices(saved(pd.Series(5.0, days.as_unit("ms").astype("int64")))).index.tolist() == days.tolist()


@pytest.mark.parametrize("symbol", ["NAV", "LAST", "TIC", "LOW"])
def test_a_symbol_among_many_may_be_spelled_like_a_heading(saved, symbol):
    symbols = [*"ABCDEFGHIJ", symbol]
    assert set(read_market(saved(pd.DataFrame(dict.fromkeys(symbols, CLOSES))))) == set(symbols)


@pytest.mark.parametrize("columns", [{"Bid": CLOSES, "Ask": CLOSES}, {"Ticker": "AA", "Buy": CLOSES, "Sell": CLOSES}])
def test_quotes_are_not_taken_for_symbols(saved, columns):
    path = saved(pd.DataFrame(columns))
    with pytest.raises(UserError, match="--column"):
        read_market(path)
    assert read_prices(path, column=list(columns)[-1]).tolist() == CLOSES.tolist()


def test_a_symbol_typed_in_another_case_keeps_its_row(saved):
    retyped = pd.DataFrame({"Ticker": ["bcpc", *["BCPC"] * 59], "Close": CLOSES})
    assert read_prices(saved(retyped), "BCPC").tolist() == CLOSES.tolist()
    # Preferred shares are told apart by case, and have prices of their own on the same dates.
    market = read_market(saved(pd.concat([retyped.assign(Ticker="BCPC"), retyped.assign(Ticker="BCpC", Close=25.5)])))
    assert {symbol: closes.iloc[0] for symbol, closes in market.items()} == {"BCPC": 100.25, "BCpC": 25.5}


def test_dates_alone_are_not_called_ambiguous(saved):
    with pytest.raises(UserError, match="no prices beside its dates"):
        read_prices(saved(CLOSES * np.nan))


def test_formatted_empty_cells_do_not_count_in_a_workbook(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [("Date", "Close"), *CLOSES.items()]:
        workbook.active.append(row)
    workbook.active["XFD1"].number_format = workbook.active["A20000"].number_format = "0.00"
    workbook.save(tmp_path / "prices.xlsx")
    assert read_table(tmp_path / "prices.xlsx")["Close"].tolist() == CLOSES.tolist()


def photos(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8)).save(folder / name)
    return open_source(folder)


def test_a_class_may_be_called_train(tmp_path):
    index, _ = labelled_index(photos(tmp_path / "vehicles", "bus/1.png", "car/1.png", "train/1.png"))
    assert index["label"].tolist() == ["bus", "car", "train"] and set(index["part"]) == {"training"}
    with pytest.raises(UserError, match="0 class"):
        labelled_index(photos(tmp_path / "unsorted", "train/1.png", "test/1.png"))


def test_a_damaged_xz_archive_is_named(tmp_path):
    path, noise = tmp_path / "photos.tar.xz", np.random.default_rng(0).bytes(50_000).hex().encode()
    with tarfile.open(path, "w:xz") as archive:
        member = tarfile.TarInfo("cat/1.png")
        member.size = len(noise)
        archive.addfile(member, io.BytesIO(noise))
    content = path.read_bytes()
    path.write_bytes(content[:40_000] + bytes(100) + content[40_100:])
    with pytest.raises(UserError, match="not a readable archive"):
        open_source(path).scan()
