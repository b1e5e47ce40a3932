import datetime
import decimal
import gzip

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from cganuc_tf import limits
from cganuc_tf.data.tables import read_table
from cganuc_tf.errors import UserError

HEADER = "kind,size,count,day,ok,zip\n"
ROWS = "None,-1234.5,3,2024-01-31,true,01234\nNA,NA,4,,FALSE,99999\n,0.25,5,2024-02-01,True,10115\n"
CLEAN = HEADER + ROWS
TABLE = pd.DataFrame(
    {
        "kind": ["None", "NA", None],
        "size": [-1234.5, np.nan, 0.25],
        "count": [3, 4, 5],
        "day": pd.to_datetime(["2024-01-31", None, "2024-02-01"]),
        "ok": [True, False, True],
        "zip": ["01234", "99999", "10115"],
    },
    index=pd.RangeIndex(1, 4),
)


@pytest.fixture
def read(tmp_path):
    def save_and_read(text, **settings):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode())
        return read_table(path, **settings)

    return save_and_read


LAYOUTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "european": CLEAN.replace(",", ";").replace(".", ",").replace("1234,", "1.234,"),
    "spaces": CLEAN.replace(",", " , "),
    "title and total": "Sales\nExported,2024-03-01\n\n" + CLEAN + "Total,-1234.25,12,,,\n\nSource: us\n",
    "group names": "About,,,More,,\n" + CLEAN,
    "rule": HEADER + ",-,-,,,\n" + ROWS,
    "empty rows and columns": CLEAN.replace("\n", ",\n\n,,,,,,\n"),
    "accounting": CLEAN.replace("-1234.5", '"($1,234.50)"'),
    "typographic minus": CLEAN.replace("-1234.5", "\u22121'234.5"),
    "day first": CLEAN.replace("2024-01-31", "31/1/24").replace("2024-02-01", "1/2/24"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_the_clean_result(read, layout):
    assert_frame_equal(read(LAYOUTS[layout]), TABLE)


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("1.5,2\n3,4\n", ["column_1", "column_2"], 2),
        ("0,1\n3,4\n", ["0", "1"], 1),
        (",0\n0,4\n1,5\n", ["column_1", "0"], 2),
        ("land,2019,2020\nPeru,3,4\n", ["land", "2019", "2020"], 1),
        (",x,x\n0,1,2\n", ["column_1", "x", "x_2"], 1),
        ("a,b\nred,big\nblue,\n", ["a", "b"], 2),
        ("a,b,c\n1,,\n,2,\n4,5,6\n", ["a", "b", "c"], 3),
        ("a\n1\n2\n", ["a"], 2),
        ('a,b\n"x\ny",1\n"z;w",2\n', ["a", "b"], 2),
        ("a,b\nTotal,1\nPart,2\nTotal,3\n", ["a", "b"], 3),
    ],
)
def test_header_and_rows_are_found(read, text, columns, rows):
    table = read(text)
    assert (list(table), len(table)) == (columns, rows)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234", "2.500"], [1.234, 2.5]),
        (["5%", "0", "7.5 %"], [5, 0, 7.5]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["true", "", "false"], [True, None, False]),
        (["yes", "no"], ["yes", "no"]),
        (["None", "None"], ["None", "None"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["12345678901234567891", "5"], ["12345678901234567891", "5"]),
        (["1", "2", "3+", "3+"], ["1", "2", "3+", "3+"]),
        (["Cafe\u0301", "Café"], ["Café", "Café"]),
        (
            ["1/31/2024 12:05 AM", "2/1/2024 1:00:30 PM"],
            pd.to_datetime(["2024-01-31 00:05:00", "2024-02-01 13:00:30"]),
        ),
    ],
)
def test_column_types(read, cells, values):
    assert read("x,y\n" + "".join(f'"{cell}",a\n' for cell in cells))["x"].tolist() == list(values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n" + "1,2\n" * 3001 + "1,about 3\n", "line 3003, column 'y': 'about 3'.*--text_columns"),
        ("x,y\nkg,cm\n1,2\n3,4\n", "line 2, column 'x': 'kg'"),
        ("x,y\n1,2\n3,inf\n5,6\n", "line 3.*not a finite"),
        ("x,y\n1,5%\n2,0.05\n", "line 3.*one unit"),
        ("x,y\n1,$5\n2,€5\n", "line 3.*one unit"),
        ("x;y\n1;1.234\n", "line 2.*--decimal"),
        ("x,y\n1,01/02/2024\n", "line 2.*--date_format dmy"),
        ("x,y,z\n1,2,3\n4,5\n6,7,8\n", r"line 3: 2 cell\(s\)"),
        ("x,y\n1,2,3\n4,5,6\n", r"line 1: 2 cell\(s\)"),
        ("x\n1,5\n2,5\n", "line 1.*quote"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_a_new_file_can_be_typed_like_the_training_file(read):
    table = read("zip,size,gap\n1.50,007,NA\n", text_columns=["zip", "absent"], number_columns=["size", "gap"])
    assert table.loc[1, ["zip", "size"]].tolist() == ["1.50", 7]
    assert np.isnan(table["gap"][1])
    with pytest.raises(UserError, match="line 2, column 'size': 'big'"):
        read("zip,size\n1,big\n", number_columns=["size"])


def test_notes_tell_what_was_skipped(read):
    notes = " ".join(read(LAYOUTS["title and total"]).attrs["notes"])
    assert "2 line(s) above" in notes
    assert "line 8" in notes


def test_other_formats(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    TABLE.to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as workbook:
        pd.DataFrame({"Cover": ["Exported today"]}).to_excel(workbook, sheet_name="About", index=False)
        TABLE.to_excel(workbook, sheet_name="Data", index=False)
    for path in tmp_path.iterdir():
        assert_frame_equal(read_table(path), TABLE)
        assert read_table(path, text_columns=["count"], number_columns=["zip"]).loc[1, "count"] == "3"


def test_a_workbook_may_mix_stored_numbers_with_decimal_commas(tmp_path):
    pd.DataFrame({"a": [1.234, 2.345], "b": ["1.234", "5"], "c": ["0,5", 1.5]}).to_excel(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx")
    assert table[["a", "b", "c"]].to_numpy().tolist() == [[1.234, 1234, 0.5], [2.345, 5, 1.5]]


def test_parquet_types_are_narrowed(tmp_path):
    stored = {
        "category": pd.Categorical(["a", None]),
        "integer": pd.array([1, None], "Int32"),
        "truth": pd.array([True, None], "boolean"),
        "money": [decimal.Decimal("1.5"), None],
        "day": [datetime.date(2024, 1, 31), None],
        "moment": pd.to_datetime(["2024-01-31 00:00+09:00", None]),
        "written": ["31.01.2024", None],
        "wait": pd.to_timedelta(["1min", None]),
    }
    pd.DataFrame(stored).to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert table.loc[1].tolist() == ["a", 1, True, 1.5, *[pd.Timestamp("2024-01-31")] * 3, 60]
    assert table.loc[2].isna().all()


@pytest.mark.parametrize(("values", "message"), [([{"a": 1}, {"a": 2}], "records"), ([1, np.inf], "2.*finite")])
def test_unusable_parquet_columns_are_named(tmp_path, values, message):
    pd.DataFrame({"x": values}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(UserError, match=message):
        read_table(tmp_path / "t.parquet")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("t.csv", "line 2.*UTF-8"),
        ("t.xlsx", "as xlsx"),
        ("t.parquet", "as Parquet"),
        ("t.xls", "Save the data"),
    ],
)
def test_unreadable_files(tmp_path, name, message):
    (tmp_path / name).write_bytes("a,b\nü,1\n".encode("cp1252"))
    with pytest.raises(UserError, match=message):
        read_table(tmp_path / name)


def test_wrong_paths(tmp_path):
    with pytest.raises(UserError, match="does not exist"):
        read_table(tmp_path / "t.csv")
    with pytest.raises(UserError, match="is a folder"):
        read_table(tmp_path)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_FILE_BYTES"])
def test_input_past_a_limit_is_refused(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(UserError, match="limit of 2"):
        read(CLEAN)
