import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from cganuc_tf import PredictiveDistribution, UserError, summaries
from cganuc_tf.risk import risk_columns

RNG = np.random.default_rng(0)


def distribution(draws, resolution=0.0):
    draws = np.asarray(draws, float)
    return PredictiveDistribution(draws, [resolution], np.full(len(draws), 0.36), np.zeros(len(draws), bool))


def test_the_example_in_the_docstring():
    example = distribution([[6, 1, 2]])
    assert example.mean() == 3
    assert example.interval(0.5) == (1, 6)
    assert example.model_stddev() == pytest.approx(0.6 * example.stddev())
    assert example.noise_stddev() == pytest.approx(0.8 * example.stddev())


@given(
    arrays(float, (3, 17), elements=st.floats(-1e6, 1e6)), st.lists(st.floats(1 / 18, 17 / 18), min_size=1, max_size=5)
)
def test_quantiles_are_weibulls_and_entropy_is_finite(draws, levels):
    expected = np.quantile(draws, levels, axis=1, method="weibull").T
    np.testing.assert_allclose(distribution(draws).quantile(levels), expected, atol=1e-6)
    assert np.isfinite(distribution(draws).entropy()).all()


def test_a_perfect_models_interval_covers_its_level_with_few_draws():
    low, high = distribution(RNG.normal(size=(20_000, 100))).interval(0.9)
    assert np.mean(stats.norm.cdf(high) - stats.norm.cdf(low)) == pytest.approx(0.9, abs=0.002)


def test_entropy_is_scipys():
    draws = RNG.gamma(2, size=(4, 500))
    np.testing.assert_allclose(distribution(draws).entropy(), stats.differential_entropy(draws, axis=1))


def test_whole_numbers_get_their_discrete_entropy():
    coin, certain = distribution([RNG.integers(2, size=1000), np.full(1000, 7)], resolution=1.0).entropy()
    assert (coin, certain) == pytest.approx((np.log(2), 0), abs=0.03)


def test_the_papers_relative_entropy_by_hand():
    answers = summaries.class_summaries(np, np.array([[[0.7, 0.2, 0.1], [0.3, 0.1, 0.6]]]))
    assert answers["relative_entropy"] == pytest.approx(-(0.5 * np.log(3.5) + 0.3 * np.log(2)) / 2)
    assert answers["uncertainty"] == pytest.approx(stats.entropy([0.5, 0.15, 0.35]))


def test_summaries_are_the_same_in_the_graph_and_keep_float64():
    draws = 1e9 + RNG.normal(size=(3, 100, 2))
    in_graph = summaries.number_summaries(keras.ops, tf.constant(draws), [0.0, 0.1])
    for name, values in summaries.number_summaries(np, draws, [0.0, 0.1]).items():
        np.testing.assert_allclose(in_graph[name], values, rtol=0, atol=1e-5)


@pytest.mark.parametrize("ask", [lambda each: each.interval(90), lambda each: each.quantile([5, 95])])
def test_percentages_are_refused(ask):
    with pytest.raises(UserError, match="such as"):
        ask(distribution([[1, 2, 3]]))


@pytest.mark.parametrize(("draw_count", "level"), [(10, 0.99), (198, 0.99), (1000, 0.999)])
def test_an_interval_beyond_the_draws_is_refused(draw_count, level):
    with pytest.raises(UserError, match=f"needs at least {round(2 / (1 - level)) - 1:,} draws, and there are"):
        distribution(RNG.normal(size=(1, draw_count))).interval(level)


def test_the_extreme_draws_bound_the_widest_supported_interval():
    assert distribution([np.arange(199)]).interval(0.99) == pytest.approx((0, 198))


def test_expected_shortfall_is_refused_on_few_draws():
    with pytest.raises(UserError, match="at least 1,000 draws; got 100"):
        risk_columns(RNG.normal(size=(1, 100, 1)))
