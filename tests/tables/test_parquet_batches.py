import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from cganuc_tf.data import parquet_files
from cganuc_tf.data.parquet_table import ParquetTable
from cganuc_tf.data.tables import read_table
from cganuc_tf.errors import UserError

CELLS = {
    "whole": st.integers(-(2**62), 2**62),
    "amount": st.sampled_from([7.0, 7.5, -1.0]),
    "code": st.sampled_from([7.0, 7.5]),
    "long_code": st.integers(2**60, 2**60 + 3),
    "truth": st.booleans(),
    "word": st.sampled_from(["a", "b", ""]),
    "day": st.sampled_from(["01/02/2024", "03/04/2024"]),
    "written": st.sampled_from(["1.234", "2"]),
    "moment": st.sampled_from([pd.Timestamp("2024-01-31"), pd.Timestamp("2024-01-31 12:30")]),
}
SETTLING_ROW = {"day": "13/01/2024", "written": "0,5"}
ROWS = st.lists(st.fixed_dictionaries({name: st.none() | cells for name, cells in CELLS.items()}), max_size=8)


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    pa.parquet.write_table(pa.Table.from_pylist(rows), path)


@settings(max_examples=15)
@given(ROWS, st.integers(1, 3))
def test_a_table_reads_the_same_however_it_is_cut(tmp_path_factory, rows, size):
    folder, rows = tmp_path_factory.mktemp("cut"), [*rows, dict.fromkeys(CELLS) | SETTLING_ROW]
    write(folder / "whole.parquet", rows)
    for start in range(0, len(rows), size):
        write(folder / f"parts/{start}.parquet", rows[start : start + size])
    reading = {"text_columns": ["code", "long_code"], "number_columns": ["written"]}
    whole = read_table(folder / "whole.parquet", **reading)
    assert whole["long_code"].dropna().tolist() == [str(row["long_code"]) for row in rows if row["long_code"]]
    batches = list(ParquetTable(folder / "parts", **reading).batches())
    assert all(batch.dtypes.equals(whole.dtypes) for batch in batches)
    assert_frame_equal(pd.concat(batches), whole)


@pytest.mark.parametrize("index", [pd.RangeIndex(10, 20, 2, name="id"), pd.date_range("2024", periods=5, name="id")])
def test_a_stored_index_is_a_column_of_every_batch(tmp_path, monkeypatch, index):
    monkeypatch.setattr(parquet_files, "BATCH_ROWS", 2)
    pd.DataFrame({"x": np.arange(5)}, index).to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet")["id"].tolist() == index.tolist()


def test_partitions_are_columns_and_a_writers_own_files_are_skipped(tmp_path):
    table = pd.DataFrame({"x": [1, 2, 3], "year": [2023, 2024, 2024], "town": ["a/b", "c", None]})
    table.to_parquet(tmp_path, partition_cols=["year", "town"])
    write(tmp_path / "_temporary/0.parquet", [{"other": 1}])
    table.iloc[:0].to_parquet(tmp_path / "empty.parquet")
    assert_frame_equal(read_table(tmp_path).sort_values("x", ignore_index=True), table)


def test_linked_folders_are_read_once(tmp_path):
    write(tmp_path / "table/a.parquet", [{"x": 1}])
    write(tmp_path / "elsewhere/b.parquet", [{"x": 2}])
    (tmp_path / "table/more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "table")
    assert read_table(tmp_path / "table")["x"].tolist() == [1, 2]


def test_files_may_differ_in_order_width_and_time_zone(tmp_path):
    noon = pd.Timestamp("2024-01-31 12:00")
    pd.DataFrame({"x": np.int8([1]), "t": [noon.tz_localize("Asia/Tokyo")]}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"t": [noon.as_unit("ns")], "x": np.float32([0.5])}).to_parquet(tmp_path / "b.parquet")
    assert read_table(tmp_path).to_dict("list") == {"x": [1, 0.5], "t": [noon, noon]}


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"x": "one"}, r"numbers in .*a.parquet and text in .*b.parquet.*--text_columns"),
        ({"x": 1, "z": 2}, "differ in their columns: z"),
        ({"x": np.inf}, "b.parquet, line 1.*finite"),
    ],
)
def test_files_that_disagree_are_named(tmp_path, other, message):
    write(tmp_path / "a.parquet", [{"x": 1}])
    write(tmp_path / "b.parquet", [other])
    with pytest.raises(UserError, match=message):
        read_table(tmp_path)
