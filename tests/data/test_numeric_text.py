from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cganuc_tf import UserError, read_table
from cganuc_tf.data.frames import as_frame, as_targets
from cganuc_tf.data.weights import read_weights

LEVELS = [f"{value:.2f}" for value in np.linspace(0.5, 9, 60)]
SOURCES = ["csv", "parquet", "frame"]


def read_column(source, cells, directory, name="level", **options):
    frame = pd.DataFrame({name: cells, "y": np.arange(len(cells))})
    if source == "frame":
        return as_frame(frame)[0][name]
    getattr(frame, f"to_{source}")(directory / f"table.{source}", index=False)
    return read_table(directory / f"table.{source}", **options)[name]


@settings(max_examples=30)
@given(
    st.sampled_from(["<0.5", "> 100", "≤0,5", "<=1", "<LOD", "ND", "100+", "below 1"]),
    st.integers(1, 150),
    st.sampled_from(SOURCES),
)
def test_censored_cells_are_refused_at_any_share(tmp_path_factory, cell, count, source):
    with pytest.raises(UserError, match="column 'level'") as raised:
        read_column(source, [cell] * count + LEVELS, tmp_path_factory.mktemp("censored"))
    assert repr(cell) in str(raised.value)


def test_a_censored_cell_among_floats_is_refused_with_its_row():
    with pytest.raises(UserError, match=r"row b, column 'level': '<0\.5'.*category"):
        as_frame(pd.DataFrame({"level": [1.5, "<0.5", 2, "<0.5"]}, list("abcd")))


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    ("cells", "expected"),
    [(["1.5", " 2", "NA"], [1.5, 2, np.nan]), (["20%", "7.5%"], [20, 7.5]), (["$1,234.50", "$3"], [1234.5, 3])],
)
def test_numbers_held_as_text_are_numbers(tmp_path, source, cells, expected):
    np.testing.assert_array_equal(read_column(source, cells, tmp_path), expected)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    "cells",
    [
        ["01234", "99999", "10115"],
        ["<18", "18-25", "25-65", ">65"],
        ["0", "1", "2", "3+"] * 5,
        [*map(str, range(10_000, 10_040)), *(f"PC {number}" for number in range(20))],
    ],
)
def test_codes_and_bands_stay_text(tmp_path, source, cells):
    assert read_column(source, cells, tmp_path).tolist() == cells


@pytest.mark.parametrize("source", ["parquet", "frame"])
def test_digits_stored_as_labels_stay_text(tmp_path, source):
    assert read_column(source, ["10115", "99999"] * 2, tmp_path).tolist() == ["10115", "99999"] * 2
    assert read_column(source, ["2000", "3141"], tmp_path, "postCode").tolist() == ["2000", "3141"]
    assert read_column(source, pd.Categorical(["<1", "2", "3"]), tmp_path).tolist() == ["<1", "2", "3"]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_text_columns_stay_text_through_fit(tmp_path, suffix):
    read_column(suffix, ["<0.5", *LEVELS], tmp_path, text_columns=["level"])
    table = read_table(tmp_path / f"table.{suffix}", text_columns=["level"])
    assert as_frame(table.drop(columns="y")[:10])[0]["level"].tolist() == ["<0.5", *LEVELS[:9]]


def test_prediction_converts_only_the_models_numeric_inputs():
    inputs = [{"column": "code", "kind": "text"}, *({"column": name, "kind": "number"} for name in ("rate", "v[0]"))]
    fitted = SimpleNamespace(order=["code", "rate", "v[0]"], is_named=True, schema=lambda: {"inputs": inputs})
    frame = pd.DataFrame({"code": "1.50", "rate": "20%", "v": None, "extra": [[1], [2, 3]]})
    row = as_frame(frame, fitted)[0].iloc[0]
    assert (row["code"], row["rate"], row["extra"]) == ("1.50", 20, [1]) and np.isnan(row["v[0]"])
    assert as_frame([["1.50", "20%", 3]], fitted)[0].iloc[0].tolist() == ["1.50", 20, 3]


def test_class_labels_are_not_parsed():
    assert as_targets(pd.Series(["1", "2"]), 2)[0]["y"].tolist() == ["1", "2"]


def write_workbook(path, values, number_format):
    workbook = openpyxl.Workbook()
    workbook.active.append(["name", "weight"])
    for line, value in enumerate(values, 2):
        workbook.active.append([f"S{line}", value])
        workbook.active.cell(line, 2).number_format = number_format
    workbook.save(path)
    return path


@pytest.mark.parametrize(
    ("number_format", "expected"),
    [
        *((each, [7, 100, -12.345, 0.001]) for each in ("0%", "0.00%", "[Red]-0.0%;0.0%")),
        *((each, [0.07, 1, -0.12345, 1e-5]) for each in ("0.00", '0"%"', r"0\%", "0_%")),
    ],
)
def test_a_workbooks_percentage_is_what_the_sheet_shows(tmp_path, number_format, expected):
    path = write_workbook(tmp_path / "table.xlsx", [0.07, 1, -0.12345, 1e-5], number_format)
    assert read_table(path)["weight"].tolist() == expected


def test_portfolio_weights_in_a_workbook_stay_fractions(tmp_path):
    path = write_workbook(tmp_path / "weights.xlsx", [0.6, 0.4], "0%")
    assert read_weights(str(path), ["S2", "S3"]) == {"S2": 0.6, "S3": 0.4}
