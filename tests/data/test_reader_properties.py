from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cganuc_tf.data.prices import read_price_file
from cganuc_tf.data.tables import read_table
from cganuc_tf.errors import UserError

ROWS = [["Date", "Symbol", "Close"], *([f"2024-01-1{day}", "AA", f"1{day}.5"] for day in range(4))]
ODD_CELLS = st.text(max_size=4) | st.sampled_from(
    [
        *("", '"', "\n", "\r", ",", ";", "NA", "-", "0", "-1", "1e999", "1.234", '"1,234"', "(5)", "$", "5%"),
        *("٣", "true", "Total", "Close", "Date", "Ticker", "01/02/03", "0000-00-00", "9999-12-31 23:59"),
        *("31 May 2024", "May May 12", "25:61", "12:30", "45000", "20240131", "1700000000", "9" * 30),
    ]
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "file.csv"


def read_or_refuse(path, **options):
    with suppress(UserError):
        closes = read_price_file(path, **options).closes
        assert (closes > 0).all() and closes.index.is_monotonic_increasing and closes.index.is_unique
    with suppress(UserError):
        table = read_table(path, **options)
        assert len(table) and table.columns.is_unique


@given(st.binary(max_size=60))
def test_any_bytes_are_read_or_refused(path, content):
    path.write_bytes(content)
    read_or_refuse(path)


@given(
    edits=st.dictionaries(st.tuples(st.integers(0, 4), st.integers(0, 2)), ODD_CELLS, min_size=1),
    height=st.integers(2, 5),
    decimal=st.sampled_from([None, ".", ","]),
    date_format=st.sampled_from([None, "dmy", "%Y-%m-%d"]),
)
def test_damaged_files_are_read_or_refused(path, edits, height, decimal, date_format):
    rows = [[edits.get((y, x), cell) for x, cell in enumerate(row)] for y, row in enumerate(ROWS[:height])]
    path.write_bytes("\n".join(map(",".join, rows)).encode())
    read_or_refuse(path, decimal=decimal, date_format=date_format)


@given(
    cents=st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=5),
    marks=st.sampled_from([".", ",", ",.", ".,", " ,", "'."]),
    separator=st.sampled_from(",;\t|"),
)
def test_numbers_survive_any_spelling(path, cents, marks, separator):
    spelling = str.maketrans({",": marks[:-1], ".": marks[-1]})
    cells = [f"{amount / 100:,.2f}".translate(spelling) for amount in cents]
    pd.DataFrame({"name": "a", "amount": cells}).to_csv(path, sep=separator, index=False)
    assert read_table(path)["amount"].tolist() == [amount / 100 for amount in cents]


@given(
    days=st.lists(st.dates(pd.Timestamp("1970").date(), pd.Timestamp("2030").date()), min_size=1, max_size=4),
    pattern=st.sampled_from(["%Y/%m/%d", "%d.%m.%Y", "%m/%d/%y", "%d-%m-%y", "%d %B %Y", "%b %d, %Y"]),
)
def test_dates_are_read_right_or_called_ambiguous(path, days, pattern):
    pd.DataFrame({"name": "a", "day": [day.strftime(pattern) for day in days]}).to_csv(path, index=False)
    try:
        table = read_table(path)
    except UserError as error:
        assert "could be" in str(error)
        table = read_table(path, date_format=pattern)
    assert table["day"].dt.date.tolist() == days
