import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from cganuc_tf.backtest.significance import christoffersen, diebold_mariano, kupiec, shortfall_test
from cganuc_tf.evaluation.comparison import Bootstrap
from cganuc_tf.risk import risk_columns


def overlapping(rng, days=500):
    return np.convolve(rng.normal(size=days + 4), np.ones(5), "valid")


def test_diebold_mariano_keeps_its_size_where_a_plain_t_test_does_not():
    rng = np.random.default_rng(0)
    samples = [overlapping(rng) for _ in range(600)]
    assert np.mean([diebold_mariano(each, 5)[1] < 0.05 for each in samples]) == pytest.approx(0.05, abs=0.02)
    assert np.mean(stats.ttest_1samp(samples, 0, axis=1).pvalue < 0.05) > 0.3


def test_diebold_mariano_finds_a_lower_loss():
    statistic, p_value = diebold_mariano(overlapping(np.random.default_rng(0)) - 1, 5)
    assert statistic < 0 and p_value < 0.01


@pytest.mark.parametrize("differences", [np.zeros(500), np.arange(20.0)])
def test_diebold_mariano_declines_what_it_cannot_tell(differences):
    assert np.isnan(diebold_mariano(differences, 5)).all()


def test_kupiec_by_hand():
    # With 2.5 breaches expected, the likelihood ratio of 0 lies between those of 6 and 7.
    assert kupiec(np.arange(250) < 8, 0.01) == pytest.approx(stats.binom.sf(7, 250, 0.01))
    assert kupiec(np.zeros(250, bool), 0.01) == pytest.approx(0.99**250 + stats.binom.sf(6, 250, 0.01))


@pytest.mark.parametrize(("length", "rate"), [(50, 0.05), (250, 0.01), (500, 0.01), (1000, 0.05)])
def test_kupiec_size_is_at_most_its_level(length, rate):
    counts = [count for count in range(min(length, 120)) if kupiec(np.arange(length) < count, rate) < 0.05]
    assert 0.005 < stats.binom.pmf(counts, length, rate).sum() <= 0.05


def compute_g_statistic(breaches):
    table = stats.contingency.crosstab(breaches[:-1], breaches[1:]).count
    return stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic


def test_christoffersen_matches_an_enumeration_of_all_sequences():
    length, rate = 8, 0.2
    sequences = np.array(list(itertools.product([False, True], repeat=length)))
    counts, dependence = sequences.sum(axis=1), np.array([compute_g_statistic(each) for each in sequences])
    likelihood_ratios = stats.binom.pmf(counts, length, counts / length) / stats.binom.pmf(counts, length, rate)
    joint, probabilities = dependence + 2 * np.log(likelihood_ratios), rate**counts * (1 - rate) ** (length - counts)
    for index in range(2, len(sequences)):
        independence = (dependence[counts == counts[index]] > dependence[index] - 1e-9).mean()
        expected = independence, probabilities[joint > joint[index] - 1e-9].sum()
        assert christoffersen(sequences[index], rate) == pytest.approx(expected)


def test_christoffersen_detects_clusters():
    clustered = np.arange(2000) % 100 < 5
    assert kupiec(clustered, 0.05) == pytest.approx(1)
    assert max(christoffersen(clustered, 0.05)) < 1e-6


def test_shortfall_test_rejects_only_losses_that_are_too_large():
    rng, expected = np.random.default_rng(0), np.full(40, 3.0)
    sound = [shortfall_test(2 + rng.exponential(size=40), expected) for _ in range(200)]
    assert np.mean(np.less(sound, 0.05)) == pytest.approx(0.05, abs=0.035)
    assert shortfall_test(2 + rng.exponential(2.5, 40), expected) < 0.01
    assert np.isnan(shortfall_test(expected[:2] + 1, expected[:2]))


def test_risk_of_a_normal_is_unbiased():
    risks = risk_columns(np.random.default_rng(0).normal(size=(2000, 1000, 1)))
    expected = {"var_95": 1.645, "es_95": 2.063, "var_99": 2.326, "es_99": 2.665}
    assert {name: values.mean() for name, values in risks.items()} == pytest.approx(expected, rel=0.01)


@given(arrays(float, st.tuples(st.just(2), st.integers(1000, 1300), st.just(1)), elements=st.floats(-1, 1)))
def test_shortfall_is_never_under_value_at_risk(draws):
    risks = risk_columns(draws)
    for lower, higher in (("var_95", "es_95"), ("var_99", "es_99"), ("var_95", "var_99")):
        assert (risks[lower] <= risks[higher] + 1e-12).all()


def test_copies_of_one_symbol_narrow_no_interval():
    values = overlapping(np.random.default_rng(0))
    pooled = Bootstrap(5000, overlap=5, groups=np.tile(np.arange(500), 10))
    assert vars(pooled.mean(np.tile(values, 10))) == pytest.approx(vars(Bootstrap(500, overlap=5).mean(values)))
    assert pooled.effective_rows == 100
