import gzip
import json

import numpy as np
import pandas as pd
import pytest

from cganuc_tf.data.prices import bundled_path, check_prices, read_price_file, read_prices
from cganuc_tf.errors import UserError

DAYS = pd.bdate_range("2024-01-10", periods=6)
CLOSES = [1234.5, 1240.25, 1199.0, 1210.75, 1222.5, 1230.1]
FRAME = pd.DataFrame({"Date": DAYS, "Open": 1200.5, "Close": CLOSES})


def lines(template, days=DAYS):
    return "".join(template.format(d=day, c=close) + "\n" for day, close in zip(days, CLOSES, strict=True))


def european(text):
    return text.translate(str.maketrans(",.", ".,"))


ROWS = lines("{d:%F},{c}")
CLEAN = "Date,Close\n" + ROWS


@pytest.fixture
def saved(tmp_path):
    def save(text):
        path = tmp_path / "prices.csv"
        path.write_bytes(text.encode())
        return path

    return save


def assert_clean(closes):
    assert closes.tolist() == CLOSES
    assert closes.index.tolist() == DAYS.tolist()


def test_real_exports_read_as_expected(shared_data):
    folder = shared_data / "price-exports"
    for name, expected in json.loads((folder / "expected.json").read_text(encoding="utf-8")).items():
        summary = read_price_file(folder / name, expected.get("symbol")).summary()
        assert {key: summary[key] for key in expected} == expected, name


LAYOUTS = {
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "newest first": "Date,Close\n" + "\n".join(reversed(ROWS.split())),
    "no header": ROWS,
    "title and footer": "Prices, daily, in USD\n\n" + CLEAN + "\nSource: a bank\n",
    "metadata": "Source,Bank\nExported,2024-02-01\n" + CLEAN + "Total,7338.1\n",
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n,\n  \n"),
    "joined files": CLEAN + CLEAN,
    "holidays": CLEAN + "2024-01-18,null\n2024-01-19,.\n2024-01-22,\n",
    "unnamed index": ",Close\n" + ROWS,
    "one unknown series": "DATE,SP500\n" + ROWS,
    "separator after rows only": "Date,Close\n" + lines("{d:%F},{c},"),
    "adjusted close wins": "Date,Close,Adj Close\n" + lines("{d:%F},5,{c}"),
    "german": "DATUM;Schlusskurs\n" + european(lines("{d:%d/%m/%Y};{c:,} €")).replace("/", "."),
    "french": "Date\tClôture\n" + lines("{d:%d/%m/%y}\t{c:_}").replace("_", "\u202f").replace(".", ","),
    "dollars after a space": "Date, Close/Last\n" + lines('{d:%m/%d/%Y}, "${c:,}"'),
    "month names": "Date,Close\n" + lines('"{d:%a, %b %d, %Y}",{c}'),
    "spanish months": "Fecha,Último\n" + lines("{d:%d}-ene-24,{c}"),
    "chinese": "日期,收盘价\n" + lines("{d:%Y年%m月%d日},{c}"),
    "time zones": "Date,Close\n" + lines("{d:%F}T23:00:00-05:00,{c}").replace("-05:00", "-04:00", 2),
    "compact dates": "<DATE>\t<CLOSE>\n" + lines("{d:%Y%m%d}\t{c}"),
    "serial dates": "Date,Close\n" + lines("{d},{c}", (DAYS - pd.Timestamp("1899-12-30")).days),
    "unix times": "time,close\n" + lines("{d},{c}", DAYS.as_unit("s").astype("int64")),
    "yfinance": "Price,Close,Open\nTicker,QQQ,QQQ\nDate,,\n" + lines("{d:%F},{c},1"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_the_clean_result(saved, layout):
    assert_clean(read_prices(saved(LAYOUTS[layout])))


SEVERAL_SYMBOLS = {
    "long": "Date,Ticker,Close\n" + lines("{d:%F},AA,7\n{d:%F},BB,{c}"),
    "long under any heading": "Date,Firm,Close\n" + lines("{d:%F},AA,7") + lines("{d:%F},BB,{c}"),
    "wide": "AA,BB,Date\n" + lines("7,{c},{d:%F}"),
    "joined names": "Date,Close_AA,Close_BB,Open_BB\n" + lines("{d:%F},7,{c},1"),
    "symbols below": "Price,Close,Close,Low,Low\nTicker,AA,BB,AA,BB\nDate,,,,\n" + lines("{d:%F},7,{c},1,1"),
    "symbols above": "Ticker,AA,AA,BB,BB\nPrice,Low,Close,Low,Close\nDate,,,,\n" + lines("{d:%F},1,7,1,{c}"),
}


@pytest.mark.parametrize("layout", SEVERAL_SYMBOLS)
def test_one_of_several_symbols_must_be_chosen(saved, layout):
    path = saved(SEVERAL_SYMBOLS[layout])
    file = read_price_file(path, "bb")
    assert_clean(file.closes)
    assert (file.closes.name, file.symbols) == ("BB", ("AA", "BB"))
    for symbol in (None, "CC"):
        with pytest.raises(UserError, match="--symbol from: AA, BB"):
            read_prices(path, symbol)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("1199.0", "0"), "line 4: the price is 0"),
        (CLEAN.replace("1199.0", "-3"), "line 4: the price is -3"),
        (CLEAN.replace("1199.0", "#REF!"), "line 4, column 'Close': '#REF!' is not a number"),
        (CLEAN.replace("1199.0", '"1199,0"'), "line 4.*decimal point"),
        (CLEAN.replace("1199.0", "1199,0"), r"line 4: 3 cell\(s\)"),
        (CLEAN.replace("1199.0", '"1199.0'), "line 4: a quote"),
        (CLEAN.replace("2024-01-12", "2024-02-30"), "line 4.*not a date"),
        (CLEAN.replace("2024-01-12", "12/01/2024"), "line 4.*not a date"),
        (CLEAN.replace("2024-01-17", "2024-01-1x"), "line 7.*not a date"),
        (CLEAN.replace("2024-01-12", ""), "line 4.*has no date"),
        (CLEAN + "2024-01-10,9\n", r"two different prices, 1234.5 \(line 2\) and 9.0 \(line 8\)"),
        (lines("{d},{c}", pd.date_range("2024", periods=6, freq="h")), "intraday"),
        (
            "Date,Time,Close\n" + lines("{d:%F,%R},{c}", pd.date_range("2024", periods=6, freq="h")),
            "intraday",
        ),
        (lines("{d:%F},{c}", pd.date_range("2024", periods=6, freq="W")), "weekly"),
        (lines("{d}-01-01,{c}", range(1001, 1007)), "yearly"),
        (lines("{d:%F},{c}", pd.date_range("2024", periods=6, freq="MS")), "monthly"),
        ("Date,Open,Volume\n" + lines("{d:%F},{c},5"), "--column.*Open, Volume"),
        ("Date,Close,Close\n" + lines("{d:%F},{c},5"), "several columns.*Close, Close_2"),
        ("Close\n" + lines("{c}"), "no column of dates.*--target"),
        ("Date,Close\n", "no rows"),
        ("", "empty"),
    ],
)
def test_faults_are_named(saved, text, message):
    with pytest.raises(UserError, match=message):
        read_prices(saved(text))


@pytest.mark.parametrize(
    ("text", "setting", "value", "day", "close"),
    [
        ("Date,Close\n01/02/2024,5\n02/02/2024,6\n", "date_format", "dmy", "2024-02-01", 5),
        ("Date,Close\n01/02/2024,5\n02/02/2024,6\n", "date_format", "mdy", "2024-01-02", 5),
        ("Date,Close\n24-02-01,5\n24-02-02,6\n", "date_format", "ymd", "2024-02-01", 5),
        ("Date,Close\n2024|032,5\n2024|033,6\n", "date_format", "%Y|%j", "2024-02-01", 5),
        ("Date;Close\n2024-02-01;1.234\n", "decimal", ",", "2024-02-01", 1234),
        ("Date;Close\n2024-02-01;1,234\n", "decimal", ",", "2024-02-01", 1.234),
        ('Date,Close\n2024-02-01,"1,234"\n', "decimal", ".", "2024-02-01", 1234),
        ("2024-02-01,4,5\n2024-02-02,6,7\n", "column", "column_3", "2024-02-01", 5),
    ],
)
def test_an_ambiguity_names_the_flag_that_settles_it(saved, text, setting, value, day, close):
    with pytest.raises(UserError, match=f"--{setting}"):
        read_prices(saved(text))
    assert read_prices(saved(text), **{setting: value}).head(1).to_dict() == {pd.Timestamp(day): close}


@pytest.mark.parametrize("setting", ["decimal", "date_format", "column"])
def test_a_wrong_setting_is_refused(saved, setting):
    with pytest.raises(UserError, match=f"--{setting}"):
        read_prices(saved(CLEAN), **{setting: "%Q"})


def test_other_columns_settle_the_decimal_mark(saved):
    assert read_prices(saved('Fecha,Último,Var\n31.01.2024,"38.123","0,5%"\n')).tolist() == [38123]


def test_notes_tell_of_splits_gaps_and_skipped_rows(saved):
    text = CLEAN + "2024-01-17,1230.1\n2024-01-18,310\n2024-01-19,\n2024-03-01,311\n"
    notes = " ".join(read_price_file(saved(text)).notes)
    for finding in (
        "1 repeated",
        "1 row(s) without",
        "2024-01-18, which looks like an unadjusted",
        "no prices",
    ):
        assert finding in notes
    assert read_price_file(saved(CLEAN)).notes == ()


def test_other_formats(tmp_path):
    (tmp_path / "p.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    FRAME.to_excel(tmp_path / "p.xlsx", index=False, startrow=2, startcol=1)
    FRAME.set_index("Date").tz_localize("Asia/Tokyo").to_parquet(tmp_path / "p.parquet")
    for path in tmp_path.iterdir():
        assert_clean(read_prices(path))
        assert read_prices(path, column="open" if path.suffix != ".gz" else None).dtype == "float64"


def test_parquet_with_symbols_in_a_second_level(tmp_path):
    wide = pd.DataFrame({("Close", "AA"): 7.0, ("Close", "BB"): CLOSES, ("Open", "BB"): 1.0}, index=DAYS)
    wide.to_parquet(tmp_path / "p.parquet")
    assert_clean(read_prices(tmp_path / "p.parquet", "BB"))


def test_bundled_prices():
    summary = json.loads(json.dumps(read_price_file(bundled_path()).summary()))
    assert bundled_path().is_file()
    assert (summary["rows"], summary["first_date"], summary["close_column"]) == (
        5031,
        "1999-01-04",
        "Adj Close",
    )


@pytest.mark.parametrize(
    "index", [DAYS, DAYS.tz_localize("Asia/Tokyo"), DAYS.date, DAYS.strftime("%F"), DAYS.to_period("D")]
)
def test_a_dated_series_is_sorted(index):
    assert_clean(check_prices(pd.Series(CLOSES, index)[::-1]))


def test_an_array_keeps_its_order():
    pd.testing.assert_series_equal(check_prices([3, 1, 2]), pd.Series([3.0, 1.0, 2.0]))


@pytest.mark.parametrize("prices", [[], [1, np.nan], [1, 0], [1, np.inf], np.ones((3, 2)), "p.csv", 5, FRAME])
def test_bad_prices_from_python_are_refused(prices):
    with pytest.raises(UserError, match="prices"):
        check_prices(prices)
