"""Reported figures follow the inputs continuously, and hardly follow the seed."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import cganuc, served
from hypothesis import given
from hypothesis import strategies as st

from cganuc_tf import CGANClassifier, CGANRegressor, ReturnForecaster, UserError, load

RNG = np.random.default_rng(0)
X = pd.DataFrame({"cost": RNG.uniform(50, 150, 300), "age": RNG.normal(size=300)})
Y = X["cost"] * RNG.lognormal(0, 1, 300)
CLOSES = pd.Series(100 * np.exp(np.cumsum(0.01 * RNG.standard_t(4, 600))), pd.bdate_range("2020", periods=600))
QUICK = {"feature_members": 3, "feature_epochs": 5, "gan_epochs": 1}


@pytest.fixture(scope="module")
def regressor():
    return CGANRegressor(**QUICK).fit(X, Y)


@pytest.fixture(scope="module")
def classifier():
    return CGANClassifier(**QUICK).fit(X, Y.gt(100))


@pytest.fixture(scope="module")
def forecaster():
    return ReturnForecaster(settings={"feature_epochs": 3, "gan_epochs": 0}).fit(CLOSES)


@given(st.floats(50, 150), st.floats(-2, 2))
def test_a_cent_hardly_moves_any_summary(regressor, classifier, cost, age):
    rows = pd.DataFrame({"cost": [cost, cost + 0.01], "age": age})
    summaries = regressor.predict_frame(rows).filter(regex=r"^(mean|stddev|q\d+)$")
    assert summaries.diff().abs().max(axis=None) < 2e-3 * summaries["q99"][0]
    np.testing.assert_allclose(*regressor.predict(rows), rtol=2e-3)
    np.testing.assert_allclose(*classifier.predict_proba(rows), atol=5e-4)


def test_a_total_over_rows_has_the_sum_of_their_variances(regressor):
    draws = regressor.predict_distribution(X, 4000).draws
    assert draws.sum(axis=0).var() == pytest.approx(draws.var(axis=1).sum(), rel=0.1)


@pytest.mark.parametrize("residual_size", [0.0, 0.1])
def test_value_at_risk_hardly_depends_on_the_seed(forecaster, residual_size, tmp_path):
    forecaster.save(tmp_path / "model")
    model = load(tmp_path / "model")
    kernel = model.predictor_.generator.get_layer("change").kernel
    kernel.assign(residual_size * np.random.default_rng(0).normal(size=kernel.shape))
    values = [model.outlook(CLOSES, seed=seed)["var_99"].iloc[-1] for seed in range(5)]
    assert np.ptp(values) <= 0.03 * np.mean(values)
    assert values[0] == pytest.approx(-model.forecast(CLOSES, 200_000).quantile(0.01)[0, -1], rel=0.03)


def test_risk_gets_enough_draws_whatever_is_requested(forecaster):
    predictor = forecaster.predictor_
    few = ReturnForecaster.from_predictor(replace(predictor, recipe=replace(predictor.recipe, draws=20)))
    expected = forecaster.outlook(CLOSES, 1000)
    pd.testing.assert_frame_equal(few.outlook(CLOSES), expected)
    pd.testing.assert_frame_equal(forecaster.outlook(CLOSES, 100), expected)


def test_a_wide_interval_gets_enough_draws_or_is_refused(regressor):
    expected = regressor.predict_distribution(X[:3], 250_000).interval(0.999)[1]
    np.testing.assert_allclose(regressor.predict_interval(X[:3], 0.999, n_draws=10)[1], expected, rtol=0.1)
    with pytest.raises(UserError, match="needs at least 1,999,999 draws"):
        regressor.predict_interval(X[:3], 0.999999)


def test_the_predict_command_takes_the_draw_count(regressor, forecaster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X[:3].to_csv("table.csv", index=False)
    CLOSES.rename("Close").to_csv("prices.csv", index_label="Date")
    cases = {
        "table": (regressor, regressor.predict_distribution(X[:3], 5000).quantile(0.99)),
        "prices": (forecaster, forecaster.forecast(CLOSES, 5000).quantile(0.99)[0]),
    }
    for name, (model, expected) in cases.items():
        model.save(name)
        output = Path(f"{name}_predictions.csv")
        assert cganuc("predict", "--model", name, "--data", f"{name}.csv", "--draws", 5000, "--output", output) == 0
        np.testing.assert_allclose(pd.read_csv(output)["q99"], expected, rtol=1e-4)


def test_the_export_flags_a_recent_split(forecaster, tmp_path):
    forecaster.export(tmp_path)
    closes = np.tile(CLOSES.to_numpy()[-forecaster.window_ :], (2, 1))
    closes[1, -20:] /= 1.5
    assert served(tmp_path, "serving_default", closes=closes)["unfamiliar"].tolist() == [False, True]
