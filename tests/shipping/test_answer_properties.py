"""What holds of the answers for any rows and any units."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from command_line import cganuc
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from cganuc_tf import CGANRegressor, load

STORED = Path(__file__).parents[1] / "stored/format_1/numbers"
ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "size": st.floats(-3, 3) | st.floats(-1e30, 1e30) | st.just(np.nan),
            "town": st.sampled_from(["north", "south", "São Paulo", 'a, "b"', "NA", None]),
            "shop": st.sampled_from(["s1", "s29", "007", None]),
            "day": st.dates(pd.Timestamp("1950").date(), pd.Timestamp("2100").date()).map(pd.Timestamp),
        }
    ),
    min_size=1,
    max_size=8,
).map(pd.DataFrame)


@pytest.fixture(scope="module")
def model():
    return load(STORED)


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("properties")
    model.export(folder / "export")
    return folder


@pytest.fixture(scope="module")
def serve(folder):
    exported = tf.saved_model.load(folder / "export")

    def serve(rows):
        seconds = (rows["day"] - pd.Timestamp(0)).dt.total_seconds()
        raw = rows.fillna({"town": "", "shop": ""}).assign(day=seconds)
        answers = exported.signatures["serving_default"](**{name: tf.constant(raw[name].to_numpy()) for name in raw})
        return {name: values.numpy() for name, values in answers.items()}

    return serve


@given(ROWS, st.lists(st.floats(0.001, 0.999), min_size=2, max_size=6).map(sorted))
def test_quantiles_are_finite_and_ordered(model, serve, rows, levels):
    for quantiles in (model.predict_distribution(rows).quantile(levels), serve(rows)["quantiles"]):
        assert np.isfinite(quantiles).all() and (np.diff(quantiles, axis=1) >= 0).all()


# Shrinking is off where each example loads or trains a model.
@settings(max_examples=6, phases=[Phase.generate])
@given(ROWS)
def test_the_library_the_command_line_and_the_saved_model_agree(model, folder, serve, rows):
    rows.to_csv(folder / "rows.csv", index=False)
    assert cganuc("predict", "--model", STORED, "--data", folder / "rows.csv", "--output", folder / "answers.csv") == 0
    written, served, expected = pd.read_csv(folder / "answers.csv"), serve(rows), model.predict_distribution(rows)
    quantiles = expected.quantile(json.loads((folder / "export/schema.json").read_text())["quantile_levels"])
    close = {"rtol": 1e-4, "atol": 1e-4}
    np.testing.assert_allclose(written.filter(regex=r"_q\d+$"), quantiles.mT.reshape(len(rows), -1), **close)
    np.testing.assert_allclose(served["quantiles"], quantiles, **close)
    for name, values in {"mean": expected.mean(), "uncertainty": expected.entropy()}.items():
        np.testing.assert_allclose([written.filter(like=f"_{name}"), served[name]], [values, values], **close)
    assert written["unfamiliar"].tolist() == served["unfamiliar"].tolist() == expected.unfamiliar.tolist()


def draws_after_fitting(scale, offset):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 2))
    y = x[:, 0] + rng.normal(size=100)
    model = CGANRegressor(feature_members=3, feature_epochs=3, gan_epochs=1, random_state=0)
    return model.fit(x, scale * (y + offset)).predict_distribution(x, 50).draws


@pytest.fixture(scope="module")
def plain_draws():
    return draws_after_fitting(1, 0)


# Offsets stay within the data's range: a target that keeps one sign is rightly given a bound at zero.
@settings(max_examples=3, phases=[Phase.generate])
@given(st.floats(-12, 12).filter(bool).map(lambda power: 10**power), st.floats(-1, 1))
def test_any_change_of_the_targets_units_changes_the_draws_alike(plain_draws, scale, offset):
    np.testing.assert_allclose(draws_after_fitting(scale, offset) / scale - offset, plain_draws, atol=1e-3)
