"""Uncertainty away from the training data, and what a saved model may hold of that data."""

import json

import numpy as np
import pandas as pd
import pytest
from command_line import served
from hypothesis import given
from hypothesis import strategies as st

from cganuc_tf import CGANRegressor
from cganuc_tf.coding.categories import fit_categories
from cganuc_tf.coding.columns import Column
from cganuc_tf.coding.familiarity import fit_familiarity

RNG = np.random.default_rng(0)
LEVELS = {"São Paulo": 50, "Leeds": 20, "Hull": 0}
TABLE = pd.DataFrame(
    {
        "city": ["York", *RNG.choice(list(LEVELS), 499)],
        "size": RNG.uniform(-1, 1, 500),
        "noise": RNG.normal(size=500),
        "floor": 3,
        "email": [f"user{index // 2}@example.com" for index in range(500)],
    }
)
PRICES = TABLE["city"].map(LEVELS).fillna(20) + 30 * TABLE["size"] + RNG.normal(size=500)
ROW = pd.DataFrame({"city": ["Leeds"], "size": 0.0, "noise": 0.0, "floor": 3, "email": "new@example.com"})


@pytest.fixture(scope="module")
def model():
    return CGANRegressor(feature_epochs=60, gan_epochs=0).fit(TABLE, PRICES)


@given(st.floats(1.5, 1000), st.sampled_from([-1, 1]))
def test_the_interval_holds_a_line_at_any_distance(model, distance, sign):
    low, high = model.predict_interval(ROW.assign(size=sign * distance), 0.99)
    assert low[0] <= 20 + 30 * sign * distance <= high[0]


@pytest.mark.parametrize(
    ("change", "min_stddev", "max_stddev"),
    [
        ({"city": "Atlantis"}, 15, 35),
        ({"city": "York"}, 15, 35),
        ({"size": np.nan}, 13, 25),
        ({"noise": np.nan}, 1.1, 2.5),
        ({"floor": 4}, 3, 15),
    ],
)
def test_an_unknown_value_widens_by_as_much_as_its_column_matters(model, change, min_stddev, max_stddev):
    usual, changed = model.predict_frame(pd.concat([ROW, ROW.assign(**change)])).to_dict("records")
    assert changed["unfamiliar"] and not usual["unfamiliar"]
    assert max(min_stddev, 1.1 * usual["stddev"]) < changed["stddev"] < max_stddev


def test_a_respelled_category_is_the_known_one_in_python_and_in_the_export(model, tmp_path):
    rows = pd.concat([ROW.assign(city=city) for city in ("São Paulo", "SÃO PAULO ", "são\u00a0paulo.")])
    model.export(tmp_path)
    answers = served(tmp_path, "serving_default", **rows)
    np.testing.assert_allclose([model.predict(rows), answers["mean"][:, 0]], model.predict(rows[:1])[0], rtol=1e-5)
    assert not answers["unfamiliar"].any()


@pytest.mark.parametrize(("effect", "category_count"), [(0, 1), (3, 2)])
def test_spellings_stay_apart_only_if_they_predict(effect, category_count):
    cells = np.array(["mW", "MW"] * 50, object)
    targets = effect * (cells == "MW") + np.random.default_rng(0).normal(size=100)
    assert len(fit_categories(Column("unit", "unit", "text"), cells, targets[:, None]).keys) == category_count


def test_neither_the_model_nor_its_export_holds_any_text_of_the_table(model, tmp_path):
    model.save(tmp_path / "model")
    model.export(tmp_path / "export")
    contents = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()).lower()
    assert b"example.com" not in contents and b"leeds" not in contents
    assert json.loads((tmp_path / "model/features.json").read_text())["coding"]["adjustment"]["group_effects"] is None


@given(st.integers(10, 400), st.integers(2, 4), st.sampled_from([1, 2, 20]), st.integers(0, 99))
def test_no_cluster_center_is_a_training_row(row_count, column_count, copy_count, seed):
    rng = np.random.default_rng(seed)
    numbers = np.repeat(rng.standard_t(1.5, (row_count, column_count)), copy_count, axis=0).astype(np.float32)
    centers = np.array(fit_familiarity(numbers, rng).centres)
    assert np.abs(numbers[:, None] - centers).max(axis=2).min() > 1e-4
