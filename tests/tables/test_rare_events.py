"""Point masses, rare classes, and conformal predictions of both."""

import numpy as np
import pytest
import tensorflow as tf
from command_line import served
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from cganuc_tf import CGANClassifier, CGANRegressor, load
from cganuc_tf.networks.layers import ResidualShape
from cganuc_tf.point_mass import PointMass

QUICK = {"feature_members": 4, "feature_epochs": 10, "gan_epochs": 0}
X = np.random.default_rng(0).normal(size=(6000, 3))


@given(st.floats(0.01, 0.95))
def test_a_point_mass_takes_its_probability_and_leaves_the_other_values_their_distribution(probability):
    scores = tf.constant(special.ndtri((np.arange(20_000)[None] + 0.5) / 20_000), tf.float32)
    mass = PointMass(0, 1.0, 0.0, ResidualShape.make_scores().tolist())
    residuals = mass.convert_scores(scores, tf.constant([[special.logit(probability)]], tf.float32)).numpy()
    assert np.isnan(residuals).mean() == pytest.approx(probability, abs=1e-3)
    assert stats.kstest(residuals[~np.isnan(residuals)], "norm").statistic < 0.005


def test_a_zero_inflated_amount_keeps_its_mean_and_its_point_mass(tmp_path):
    rng = np.random.default_rng(1)
    claim_probabilities = special.expit(X[:, 0] - 2.7)
    claims = (rng.random(6000) < claim_probabilities) * rng.lognormal(7, 1.3, 6000)
    model = CGANRegressor().fit(X[:3000], claims[:3000])
    draws = model.predict_distribution(X[3000:]).draws
    assert draws.mean() == pytest.approx(claims[:3000].mean(), rel=0.15)
    assert np.abs((draws > 0).mean(axis=1) - claim_probabilities[3000:]).mean() < 0.025
    model.save(tmp_path / "model")
    load(tmp_path / "model").export(tmp_path / "export")
    answers = served(tmp_path / "export", "serving_default", **{f"x{index}": X[3000:3020, index] for index in range(3)})
    np.testing.assert_allclose(answers["mean"][:, 0], draws[:20].mean(axis=1), rtol=1e-3)


def test_two_targets_that_are_zero_together_are_drawn_so():
    rng = np.random.default_rng(0)
    has_claim = rng.random(1500) < 0.3
    targets = has_claim[:, None] * np.column_stack([rng.lognormal(5, 1, 1500), 1 + rng.poisson(1, 1500)])
    is_zero = CGANRegressor(**QUICK).fit(X[:1500], targets).predict_distribution(X[:100]).draws == 0
    np.testing.assert_allclose(is_zero.mean(axis=(0, 1)), 1 - has_claim.mean(), atol=0.03)
    assert is_zero.all(axis=2).mean() > 0.58  # independent targets would give 0.49


def test_a_rare_class_keeps_its_prior_and_its_high_risk_rows():
    risks = special.expit(2 * X[:, 0] - 6.2)
    labels = np.random.default_rng(3).random(6000) < risks
    model = CGANClassifier().fit(X[:1500], labels[:1500])
    assert model.predict_proba(X[1500:][risks[1500:] > 0.1])[:, 1].mean() > 0.1
    for missing_columns in ([], [0], [2]):
        rows = X[1500:].copy()
        rows[:, missing_columns] = np.nan
        assert model.predict_proba(rows)[:, 1].mean() == pytest.approx(labels[:1500].mean(), rel=0.3)


@pytest.mark.parametrize("has_groups", [False, True])
def test_a_conformal_split_keeps_every_class(has_groups):
    labels = np.r_[np.arange(2, 12), np.arange(190) % 2]
    groups = np.arange(200) // 4 if has_groups else None
    model = CGANClassifier(**QUICK, conformal_share=0.5).fit(X[:200], labels, groups=groups)
    assert model.classes_.tolist() == list(range(12))


def test_a_conformal_interval_of_counts_ends_on_counts_and_covers():
    counts = np.random.default_rng(0).poisson(np.exp(X[:, 0] - 1))
    model = CGANRegressor(**QUICK, conformal_share=0.5).fit(X[:1000], counts[:1000])
    ends = np.array(model.predict_interval(X[1000:], 0.9, conformal=True))
    assert ends.min() == 0 and (ends % 1 == 0).all()
    assert np.mean((ends[0] <= counts[1000:]) & (counts[1000:] <= ends[1])) >= 0.88
