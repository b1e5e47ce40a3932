import numpy as np
import pytest
import scoringrules
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from cganuc_tf.evaluation import scores

SEEDS = st.integers(0, 2**32 - 1)


@given(SEEDS, st.integers(2, 40), st.sampled_from([0, 1e6]))
def test_crps_is_the_fair_estimator(seed, n_draws, offset):
    rng = np.random.default_rng(seed)
    draws, actual = rng.normal(offset, size=(5, n_draws)).round(1), rng.normal(offset, size=5)
    expected = scoringrules.crps_ensemble(actual, draws, estimator="fair", backend="numpy")
    np.testing.assert_allclose(scores.crps(draws, actual), expected, atol=1e-9)


def test_crps_by_hand_and_of_a_point_forecast():
    assert scores.crps(np.array([[0, 1, 5]]), np.array([2])) == pytest.approx([1 / 3])
    assert scores.crps(np.array([[1.0], [4.0]]), np.array([3.0, 3.0])).tolist() == [2, 1]


def test_energy_score_is_unbiased_even_when_draws_come_sorted():
    rng = np.random.default_rng(0)
    draws, actual = np.sort(rng.normal(size=(600, 400, 1)), axis=1), rng.normal(size=(600, 1))
    expected = scores.crps(draws[..., 0], actual[:, 0]).mean()
    assert scores.energy_score(draws, actual).mean() == pytest.approx(expected, rel=0.05)


def test_energy_score_of_several_outputs_averages_to_the_all_pairs_estimator():
    rng = np.random.default_rng(0)
    draws, actual = rng.normal(size=(4000, 4, 2)), rng.normal(size=(4000, 2))
    pairs = np.linalg.norm(draws[:, :, None] - draws[:, None], axis=-1).sum(axis=(1, 2)) / 12
    expected = np.linalg.norm(draws - actual[:, None], axis=-1).mean(axis=1) - pairs / 2
    units = np.array([1, 1000])
    measured = scores.energy_score(draws * units, actual * units, scale=units)
    assert measured.mean() == pytest.approx(expected.mean(), rel=0.01)


@pytest.mark.parametrize("n_draws", [1, 3, 100])
@pytest.mark.parametrize("discrete", [False, True])
def test_pit_of_a_perfect_model_is_uniform(n_draws, discrete):
    rng = np.random.default_rng(0)
    shape = (20_000, n_draws + 1)
    values = rng.poisson(1, shape) / 10 if discrete else rng.normal(size=shape)
    pit = scores.pit(values[:, 1:].astype(np.float32), values[:, 0], rng)
    assert stats.kstest(pit, "uniform").pvalue > 0.01
    assert scores.coverage(pit, 0.9) == pytest.approx(0.9, abs=0.007)


def test_quantiles_of_few_draws_cover_their_level():
    values = np.random.default_rng(0).normal(size=(20_000, 40))
    low, high = scores.quantiles(values[:, 1:], [0.05, 0.95])
    assert ((low < values[:, 0]) & (values[:, 0] < high)).mean() == pytest.approx(0.9, abs=0.007)


@given(SEEDS)
def test_class_scores_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    probabilities, actual = rng.dirichlet([1, 1, 1], 60), rng.integers(3, size=60)
    correct, uncertainty = scores.is_correct(probabilities, actual), rng.integers(5, size=60)
    assert scores.nll(probabilities, actual).mean() == pytest.approx(metrics.log_loss(actual, probabilities))
    assert scores.accuracy(probabilities, actual) == metrics.accuracy_score(actual, probabilities.argmax(1))
    assert scores.error_auroc(uncertainty, correct) == pytest.approx(metrics.roc_auc_score(~correct, uncertainty))


def test_ece_by_hand():
    probabilities = np.array([[0.9, 0.1], [0.9, 0.1], [0.3, 0.7], [0.0, 1.0]])
    assert scores.ece(probabilities, np.array([0, 1, 1, 1])) == pytest.approx((0.8 + 0.3 + 0) / 4)


def test_undefined_scores_are_nan_and_a_ruled_out_class_is_finite():
    assert np.isnan(scores.error_auroc(np.arange(3), np.ones(3, bool)))
    assert np.isnan(scores.correlation(np.ones(3), np.arange(3)))
    assert np.isnan(scores.correlation(np.array([-np.inf, 0, 1]), np.arange(3)))
    assert np.isfinite(scores.nll(np.array([[1.0, 0.0]]), np.array([1]))).all()
