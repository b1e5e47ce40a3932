"""Predictions for later dates, new groups and known groups."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from command_line import served
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from sklearn.metrics import log_loss

from cganuc_tf import CGANClassifier, CGANRegressor, load
from cganuc_tf.coding.trend_fitting import fit_trend

QUICK = {"feature_epochs": 30, "gan_epochs": 0}
DAYS = np.arange(820)


def compute_coverage(predictions, actual):
    return np.mean((predictions["q05"] <= np.asarray(actual)) & (np.asarray(actual) <= predictions["q95"]))


def forecast_level(values, position):
    trend = fit_trend("t", np.arange(len(values), dtype=float), 0, np.empty((len(values), 0)), values[:, None])
    times = tf.constant([position * (len(values) - 1)], tf.float64)
    return float(trend.compute_means(times)[0, 0]), float(trend.compute_variances(times)[0, 0]) ** 0.5


@settings(max_examples=10)
@given(st.floats(0.5, 3) | st.floats(-3, -0.5), st.integers(0, 99))
def test_a_steady_trend_is_continued(slope, seed):
    noise = np.random.default_rng(seed).normal(0, 0.1, 400)
    mean, stddev = forecast_level(slope * np.linspace(0, 1, 400) + noise, 1.2)
    assert mean == pytest.approx(1.2 * slope, abs=0.1) and stddev < 0.1


def test_the_forecast_of_a_random_walk_has_its_variance():
    scores = []
    for seed in range(20):
        walk = np.cumsum(np.random.default_rng(seed).normal(0, 0.05, 480))
        mean, stddev = forecast_level(walk[:400], 1.2)
        scores.append((walk[-1] - mean) / stddev)
    assert 0.6 < np.sqrt(np.mean(np.square(scores))) < 1.5


def test_a_trend_and_a_season_extrapolate_through_every_interface(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"date": pd.date_range("2022", periods=len(DAYS)), "x": rng.normal(size=len(DAYS))})
    table["shipped"] = table["date"] + pd.to_timedelta(rng.integers(5, size=len(DAYS)), "D")
    sales = 100 + 0.05 * DAYS + 10 * np.sin(DAYS / 58.13) + 2 * table["x"] + rng.normal(size=len(DAYS))
    model, later = CGANRegressor(**QUICK).fit(table[:730], sales[:730]), table[730:]
    predictions = model.predict_frame(later)
    assert model.time_column_ == "date" and not predictions["unfamiliar"].any()
    assert np.sqrt(np.mean((predictions["mean"] - sales[730:]) ** 2)) < 1.5
    assert compute_coverage(predictions, sales[730:]) >= 0.8

    distant = model.predict_frame(later.assign(date=later["date"] + pd.Timedelta(days=3653)))
    assert distant["unfamiliar"].all() and distant["stddev"].min() > 10 * predictions["stddev"].max()
    model.save(tmp_path / "model")
    load(tmp_path / "model").export(tmp_path / "export")
    seconds = {name: (later[name] - pd.Timestamp(0)).dt.total_seconds() for name in ("date", "shipped")}
    served_means = served(tmp_path / "export", "serving_default", x=later["x"], **seconds)["mean"][:, 0]
    np.testing.assert_allclose(served_means, predictions["mean"], rtol=1e-5)


def test_series_that_drift_apart_get_intervals_that_grow():
    days, stores = np.repeat(np.arange(120), 6), np.tile(np.arange(6), 120)
    table = pd.DataFrame({"date": pd.Timestamp("2022") + pd.to_timedelta(days, "D"), "store": stores})
    sales = 100 + 10 * stores + 0.1 * stores * days + np.random.default_rng(0).normal(size=len(days))
    predictions = CGANRegressor(**QUICK).fit(table[:600], sales[:600]).predict_frame(table[600:])
    assert compute_coverage(predictions, sales[600:]) >= 0.75
    assert predictions["stddev"][-6:].mean() > 1.5 * predictions["stddev"][:6].mean()


def make_patients(rng):
    patients = np.repeat(np.arange(200), 10)
    heights, effects = rng.normal(size=(2, 200))[:, patients]
    labels = [f"P{index}" for index in patients]
    return pd.DataFrame({"patient": labels, "height": heights, "dose": rng.normal(size=2000)}), effects


def test_new_groups_are_covered_and_known_groups_keep_their_effect():
    rng = np.random.default_rng(0)
    table, effects = make_patients(rng)
    pressure, repeated = (10 * effects + table["dose"] + rng.normal(size=2000) for _ in range(2))
    model = CGANRegressor(**QUICK).fit(table[:800], pressure[:800])
    new, known = model.predict_frame(table[800:]), model.predict_frame(table[:800])
    assert model.group_column_ == "patient"
    assert compute_coverage(new, pressure[800:]) == pytest.approx(0.9, abs=0.08)
    assert compute_coverage(known, repeated[:800]) == pytest.approx(0.9, abs=0.08) and known["stddev"].mean() < 2
    np.testing.assert_allclose(model.predict(table[800:].drop(columns="patient")), new["mean"], atol=1e-4)


def test_a_classifier_learns_known_groups_without_overconfidence_on_new_ones():
    rng = np.random.default_rng(0)
    table, effects = make_patients(rng)
    labels, repeated = rng.random((2, 2000)) < special.expit(2 * effects + table["dose"].to_numpy())
    model = CGANClassifier(**QUICK).fit(table[:1000], labels[:1000])
    assert log_loss(labels[1000:], model.predict_proba(table[1000:])) < 0.68
    assert log_loss(repeated[:1000], model.predict_proba(table[:1000])) < 0.54
