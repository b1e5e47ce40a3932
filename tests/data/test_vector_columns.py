import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cganuc_tf import UserError, read_table
from cganuc_tf.data import parquet_files
from cganuc_tf.data.frames import as_frame

NAMES = ["v[0]", "v[1]", "v[2]"]
MATRICES = arrays(float, st.tuples(st.integers(1, 4), st.just(3)), elements=st.integers(-999, 999).map(lambda n: n / 8))
SPELLINGS = [
    json.dumps,
    lambda row: json.dumps(row, separators=",:"),
    lambda row: str(tuple(row)),
    lambda row: np.array2string(np.array(row), max_line_width=12),
    lambda row: str(list(np.array(row))),
    lambda row: "{" + ",".join(map(str, row)) + "}",
]


def read_from(source, cells, directory, **options):
    frame = pd.DataFrame({"x": np.arange(len(cells)) + 0.5, "v": cells})
    if source == "frame":
        return as_frame(frame)[0]
    path = directory / f"table.{source}"
    getattr(frame, {"xlsx": "to_excel"}.get(source, f"to_{source}"))(path, index=False)
    return read_table(path, **options)


@settings(max_examples=20)
@given(MATRICES, st.sampled_from(SPELLINGS), st.sampled_from(["csv", "parquet", "frame"]))
def test_vector_text_expands_to_its_numbers(tmp_path_factory, matrix, spell, source):
    table = read_from(source, [*map(spell, matrix.tolist()), None], tmp_path_factory.mktemp("vectors"))
    assert list(table) == ["x", *NAMES]
    np.testing.assert_array_equal(table[NAMES], [*matrix, [np.nan] * 3])


@pytest.mark.parametrize("container", [list, tuple, np.float32, pd.Series])
def test_sequences_in_a_dataframe_expand(container):
    cells = pd.Series([None, container([1, 2, 3]), container([4, np.nan, 6])], dtype=object)
    np.testing.assert_array_equal(read_from("frame", cells, None)[NAMES], [[np.nan] * 3, [1, 2, 3], [4, np.nan, 6]])


@pytest.mark.parametrize("list_type", [pa.list_(pa.int32()), pa.large_list(pa.float64()), pa.list_(pa.float32(), 3)])
def test_arrow_lists_expand_in_every_batch(tmp_path, monkeypatch, list_type):
    monkeypatch.setattr(parquet_files, "BATCH_ROWS", 1)
    stored = pa.table({"v": pa.array([None, [1, 2, 3], [4, None, 6]], list_type)})
    pa.parquet.write_table(stored, tmp_path / "table.parquet")
    for table in (read_table(tmp_path), as_frame(stored)[0], as_frame(stored.to_pandas(types_mapper=pd.ArrowDtype))[0]):
        np.testing.assert_array_equal(table[NAMES], [[np.nan] * 3, [1, 2, 3], [4, np.nan, 6]])


@pytest.mark.parametrize("source", ["csv", "parquet", "frame"])
@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        ([[1, 2], [3, 4], [5]], "has 1 element"),
        ([[[1], [2]], [[3], [4]]], "is nested"),
        ([[1, 2], [3, 4], []], "is empty"),
        ([[1, 2], [3, np.inf]], "has an infinite"),
    ],
)
def test_unusable_vectors_are_refused_by_name(tmp_path, source, cells, problem):
    with pytest.raises(UserError, match=f"column 'v': .* {problem}"):
        read_from(source, cells, tmp_path)


@pytest.mark.parametrize("cell", ["(0, 10]", "[70-80)", "[removed]", "['a', 'b']"])
def test_bracketed_labels_stay_text(tmp_path, cell):
    assert read_from("csv", [cell] * 3, tmp_path)["v"].tolist() == [cell] * 3


@pytest.mark.parametrize("source", ["csv", "parquet"])
def test_declared_types_override_vector_inference(tmp_path, source):
    assert read_from(source, [[1], [2, 3]], tmp_path, text_columns=["v"])["v"].tolist()[0] == "[1]"
    assert read_from(source, [None], tmp_path, number_columns=NAMES)[NAMES].isna().all(axis=None)
    with pytest.raises(UserError, match=r"'v'.* 4 element\(s\), and 3 are expected"):
        read_from(source, [[1, 2, 3, 4]], tmp_path, number_columns=NAMES)


def test_an_element_may_not_shadow_a_column():
    with pytest.raises(UserError, match=r"both named 'v\[0\]'"):
        as_frame(pd.DataFrame({"v": [[1, 2]], "v[0]": [3]}))
