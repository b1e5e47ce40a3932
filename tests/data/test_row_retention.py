"""No row of data is dropped, and no deleted or damaged one is read."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cganuc_tf import UserError, read_market, read_table

MODEL_COLUMNS = {"text_columns": ["grade"], "number_columns": ["rate"], "input_columns": ["grade", "rate"]}
BODY = "grade,rate,price\nGood,10,101.5\nPoor,20,52.5\nFair,33,80\nGood,9,110\n"
GRADES = st.sampled_from([None, "Good", "Average", "Total", "Sum", "New York", "-"])


@pytest.fixture
def read_text(tmp_path):
    def read(text, **options):
        (tmp_path / "table.csv").write_text(text, newline="")
        return read_table(tmp_path / "table.csv", **options)

    return read


@given(st.lists(st.tuples(GRADES, st.none() | st.integers(0, 3)), min_size=1, max_size=5), st.booleans())
def test_prediction_keeps_every_row_in_its_position(tmp_path_factory, rows, is_workbook):
    if rows[-1] == (None, None):
        rows[-1] = ("Average", None)
    expected = pd.DataFrame(rows, columns=["grade", "rate"]).astype({"grade": "str", "rate": float})
    path = tmp_path_factory.mktemp("rows") / ("new.xlsx" if is_workbook else "new.csv")
    (expected.to_excel if is_workbook else expected.to_csv)(path, index=False)
    actual = read_table(path, **MODEL_COLUMNS)
    pd.testing.assert_frame_equal(actual, expected.set_axis(range(1, len(rows) + 1)), check_dtype=False)


@pytest.mark.parametrize(
    ("text", "rates"),
    [
        ("grade,rate\r\r\nGood,1\r\r\n,\r\r\nPoor,3\r\r\n", [1, np.nan, 3]),
        ("grade,rate\n-,-\nGood,1\n,\n,\n", [np.nan, 1]),
        ("grade,rate\n-----,----\nGood,1\n\nSource: us\n", [1]),
        ("grade,rate\nGood,1\nGood,2\nPoor\n", [1, 2, np.nan]),
        ("rate,grade\n1,Good\nTotal,1\nExported by us,\n", [1]),
        ('rate\n1\n""\n\n4\n', [1, np.nan, np.nan, 4]),
        ('grade,rate,unused\nGood,1,<0.5\nGood,2,1\nGood,3,"[1]"\n', [1, 2, 3]),
    ],
)
def test_prediction_skips_only_what_cannot_be_a_row(read_text, text, rates):
    np.testing.assert_array_equal(read_text(text, **MODEL_COLUMNS)["rate"], rates)


def test_input_columns_alone_keep_rows_and_vectors(read_text):
    text = 'grade,v,x\nGood,"[1, 2]",1\nTotal,"[3, 4]",1\n'
    table = read_text(text, input_columns=np.array(["grade", "v[0]", "v[1]"], object))
    assert table.to_dict("list") == {"grade": ["Good", "Total"], "v[0]": [1, 3], "v[1]": [2, 4]}


def test_a_sparse_last_row_of_any_type_is_kept_or_refused(read_text):
    assert read_text("ok,x\nfalse,1\ntrue,2\ntrue,\n", input_columns=["ok", "x"])["ok"].tolist() == [False, True, True]
    assert read_text('v,x\n"[1, 2, 3]",1\n"[4, 5, 6]",\n')["v[2]"].tolist() == [3, 6]
    with pytest.raises(UserError, match=r"line 3.*'<0\.5'"):
        read_text("rate,grade\n1,Good\n<0.5,\n", **MODEL_COLUMNS)


@pytest.mark.parametrize(
    ("ending", "row_count"),
    [
        ("Average,12,77.5\n", 5),
        ("Total,12,77.5\n", 5),
        ("Poor,,\n", 5),
        ("Average,18,86\n", 4),
        ("Total,72,344\n", 4),
        ("Total,,344\nAverage,18,86.0\n", 4),
        ("Average,12,77.5\nTotal,84,421.5\n", 5),
    ],
)
def test_training_skips_a_labelled_row_only_if_it_summarises_the_table(read_text, ending, row_count):
    assert len(read_text(BODY + ending)) == row_count


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("t.csv", b"x,y\n1,2\n3\x004,5\n", 3),
        ("t.csv", b"x,y\n1,2\n" + bytes(512), 3),
        ("t.csv", "x,y\n1,2\n".encode("utf-16-le"), 1),
        ("t.csv.gz", gzip.compress(b"x,y\n1,\x002\n", mtime=0), 2),
    ],
    ids=["cell", "padding", "utf-16", "gzip"],
)
def test_nul_bytes_are_refused(tmp_path, name, content, line):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=f"line {line}: .*NUL byte"):
        read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("marker", "data_directory", "table_format"),
    [
        ("_delta_log/00000000000000000000.json", ".", "Delta Lake"),
        ("_delta_log/00000000000000000000.json", "year=2024", "Delta Lake"),
        ("metadata/v1.metadata.json", "data/year=2024", "Iceberg"),
        (".hoodie/hoodie.properties", "year=2024", "Hudi"),
    ],
)
def test_a_transactional_table_is_refused(tmp_path, marker, data_directory, table_format):
    root = tmp_path / "lake/table"
    for directory in ((root / marker).parent, root / data_directory):
        directory.mkdir(parents=True, exist_ok=True)
    (root / marker).touch()
    pd.DataFrame({"x": [1]}).to_parquet(root / data_directory / "part.parquet")
    for path in (root.parent, root, root / data_directory):
        with pytest.raises(UserError, match=table_format):
            read_table(path)
    with pytest.raises(UserError, match=table_format):
        read_market(root / data_directory)
