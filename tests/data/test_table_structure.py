import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cganuc_tf import UserError, read_table
from cganuc_tf.data.frames import as_frame
from cganuc_tf.data.table_structure import AUTOMATIC, find_structure, label_groups

RNG = np.random.default_rng(0)
ROW_COUNT = 1200
SUBJECTS = np.repeat(np.arange(60), 20)
DAYS = pd.Timestamp("2020") + pd.to_timedelta(np.arange(ROW_COUNT), "D")
HEIGHTS = RNG.normal(170, 9, 60)[SUBJECTS]
AGES = RNG.integers(20, 80, ROW_COUNT)


def detect(columns, time_column=AUTOMATIC, group_column=AUTOMATIC):
    frame = pd.DataFrame({"x": np.sin(np.arange(ROW_COUNT))} | columns)
    return tuple(vars(find_structure(frame, list(frame), time_column, group_column)).values())


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"sold": RNG.permutation(DAYS)}, "sold"),
        ({"birth_date": DAYS, "visit": RNG.permutation(DAYS)}, "visit"),
        ({"built": RNG.permutation(DAYS - pd.Timedelta(days=9000)), "sold": RNG.permutation(DAYS)}, "sold"),
        ({"Year": np.repeat(np.arange(2000, 2020), 60)}, "Year"),
        ({"year": np.tile(np.arange(2000, 2020), 60)}, "year"),
        ({"day": np.arange(ROW_COUNT)}, "day"),
        ({"year": RNG.integers(2000, 2020, ROW_COUNT), "month": np.arange(ROW_COUNT) // 30 % 12}, None),
        ({"closed": pd.Series(DAYS).mask(SUBJECTS % 2 == 0)}, None),
    ],
)
def test_the_time_column_is_detected(columns, expected):
    assert detect(columns) == (expected, None, "time" if expected else "random")


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"patientID": RNG.permutation(SUBJECTS)}, "patientID"),
        ({"Machine no": SUBJECTS // 6}, "Machine no"),
        ({"rig": SUBJECTS, "height": HEIGHTS}, "rig"),
        ({"cow": [f"C{index}" for index in SUBJECTS]}, "cow"),
        ({"contact": [f"u{index}@example.com" for index in RNG.permutation(SUBJECTS)]}, "contact"),
        ({"age": AGES, "birth_year": 2020 - AGES, "customer_age": AGES}, None),
        ({"town": [f"Town {chr(65 + index % 26)}{chr(97 + index // 26)}" for index in SUBJECTS]}, None),
        ({"agent_id": np.where(RNG.random(ROW_COUNT) < 0.5, 0, SUBJECTS)}, None),
    ],
)
def test_the_group_column_is_detected(columns, expected):
    assert detect(columns) == (None, expected, "group" if expected else "random")


def test_a_long_panel_is_split_by_time_and_short_histories_by_group():
    assert detect({"date": DAYS, "store": np.arange(ROW_COUNT) % 10}) == ("date", None, "time")
    assert detect({"date": RNG.permutation(DAYS), "patient": SUBJECTS}) == ("date", "patient", "group")


def test_named_columns_override_the_detection():
    columns = {"date": DAYS, "patient": SUBJECTS}
    assert detect(columns, None, None) == (None, None, "random")
    assert detect(columns, time_column="date") == ("date", "patient", "time")
    with pytest.raises(UserError, match="no column 'when'"):
        detect(columns, time_column="when")


@given(st.lists(st.sampled_from(["ab", "AB", " ab", "cd", "Cd ", None]), min_size=1))
def test_a_group_is_one_however_it_is_spelled(labels):
    expected = pd.factorize(pd.Series([str(label).strip().lower() for label in labels]))[0]
    np.testing.assert_array_equal(label_groups(pd.Series(labels, dtype="str")), expected)


def test_real_tables_of_independent_rows_have_no_groups(shared_data):
    for path in [*(shared_data / "uci").glob("*.csv"), *(shared_data / "tables").glob("*.parquet")]:
        frame = read_table(path)
        assert find_structure(frame, list(frame), None, AUTOMATIC).group_column is None, path.name


@pytest.mark.parametrize(
    "dates",
    [DAYS.date, DAYS.to_period("D"), DAYS.strftime("%Y-%m-%d"), DAYS.strftime("%d/%m/%Y"), DAYS.strftime("%b %d, %Y")],
)
def test_dates_of_any_type_in_a_frame_are_dates(dates):
    frame = pd.DataFrame({"sold": dates, "version": "1.2.3"}, np.zeros(ROW_COUNT))
    converted = as_frame(frame)[0]
    np.testing.assert_array_equal(converted["sold"], DAYS)
    assert converted["version"].dtype == "str" and frame["sold"].dtype.kind == "O"
