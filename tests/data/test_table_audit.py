import json

import numpy as np
import pandas as pd
import pytest

from cganuc_tf.data.table_audit import (
    describe_table,
    identifier_columns,
    infer_task,
    leaking_columns,
    merge_label_spellings,
)
from cganuc_tf.data.tables import read_table

ROWS = 400


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (["a", "b", "c"], "classification"),
        ([True, None, False], "classification"),
        ([0, 1, np.nan], "classification"),
        (pd.Categorical([1, 2, 3]), "classification"),
        ([3, 4, 5], "regression"),
        ([0.5, 1.5, 2.0], "regression"),
    ],
)
def test_infer_task(values, task):
    assert infer_task(pd.Series(values)) == task


def test_identifiers_are_told_from_measurements():
    random = np.random.default_rng(0)
    identifiers = {
        "column_1": np.arange(ROWS),
        "shuffled": random.permutation(ROWS) + 1,
        "CustomerID": random.choice(10**9, ROWS, replace=False),
        "email": [f"{row}@example.org" for row in range(ROWS)],
    }
    measurements = {
        "paid": random.choice(10**9, ROWS, replace=False),
        "weight": random.normal(size=ROWS),
        "day": pd.date_range("2020", periods=ROWS),
        "year": np.arange(ROWS) + 1600,
        "shop_id": random.integers(9, size=ROWS),
    }
    assert identifier_columns(pd.DataFrame(identifiers | measurements)) == list(identifiers)


def test_columns_that_give_an_amount_away():
    random = np.random.default_rng(0)
    target = pd.Series(random.lognormal(size=ROWS))
    leaks = {"cents": (target * 100).round(), "inverse": 1 / target, "gappy": target.mask(target.index < 50)}
    honest = {
        "strong": target * random.lognormal(sigma=0.1, size=ROWS),
        "key": [f"k{row}" for row in range(ROWS)],
        "constant": 1.0,
        "empty": np.nan,
    }
    assert leaking_columns(pd.DataFrame(leaks | honest), target.to_frame(), "regression") == list(leaks)


def test_columns_that_give_a_class_away():
    random = np.random.default_rng(0)
    score = random.normal(size=ROWS)
    left = score > 1
    leaks = {"score": score, "status": np.where(left, "gone", "here"), "fee": np.where(left, 5, np.nan)}
    honest = {"strong": score + random.normal(scale=0.2, size=ROWS), "key": np.arange(ROWS).astype(str)}
    found = leaking_columns(pd.DataFrame(leaks | honest), pd.DataFrame({"left": left}), "classification")
    assert found == list(leaks)


def test_real_tables_are_not_suspected(shared_data):
    for path in (shared_data / "uci").glob("*.csv"):
        features = read_table(path)
        targets = features.pop("target").to_frame()
        assert infer_task(targets["target"]) == "regression"
        assert identifier_columns(features) + leaking_columns(features, targets, "regression") == [], path.name


def test_description_is_strict_json():
    frame = pd.DataFrame(
        {"x": [2, None], "day": pd.to_datetime(["2024-01-31", None]), "ok": [True, None], "name": ["a", "a"]}
    )
    columns = json.loads(json.dumps(describe_table(frame), allow_nan=False))["columns"]
    assert [column["type"] for column in columns.values()] == ["number", "date", "boolean", "text"]
    assert (columns["x"]["missing"], columns["x"]["mean"], columns["x"]["stddev"]) == (1, 2, None)
    assert columns["name"]["most_common"] == {"a": 2}


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["North", "South", "NORTH", "North.", "North"], ["North", "South", "North", "North", "North"]),
        (["New York", "New\u00a0York", "New York", "York"], ["New York", "New York", "New York", "York"]),
        (["A", "a", "A+", "A-", "1.5", "15"], ["A", "a", "A+", "A-", "1.5", "15"]),
    ],
)
def test_labels_that_differ_only_in_spelling_are_merged(labels, expected):
    assert merge_label_spellings(pd.Series(labels)).tolist() == expected


def test_columns_whose_sum_or_product_is_the_target():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(50, 200, (ROWS, 3)).round(1), columns=["area", "rate", "age"])
    for target in (table["area"] * table["rate"], table["area"] + 2 * table["rate"]):
        assert leaking_columns(table, target.round(1).to_frame(), "regression") == ["area", "rate"]
        assert leaking_columns(table, (target * rng.normal(1, 0.01, ROWS)).to_frame(), "regression") == []
