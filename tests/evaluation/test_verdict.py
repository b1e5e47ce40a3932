import numpy as np
import pytest
from scipy import special

from cganuc_tf.evaluation import scores, verdict
from cganuc_tf.evaluation.classification import LOG_LIKELIHOOD_BY_LUCK
from cganuc_tf.evaluation.comparison import Bootstrap
from cganuc_tf.evaluation.target import ScoredTarget
from cganuc_tf.evaluation.verdict import find_coverage_faults


def judge(actual, bootstrap=None, **draws):
    return ScoredTarget(draws, actual, np.zeros(len(actual)), bootstrap or Bootstrap(len(actual))).verdict()


def faults(judged):
    return [reason.split(":")[0] for reason in judged.reasons]


@pytest.mark.parametrize(
    ("n_rows", "overlap", "trials"), [(10, None, 200), (20_000, None, 20), (10, 5, 100), (500, 5, 100)]
)
def test_a_perfect_model_passes_even_when_climatology_is_perfect_too(n_rows, overlap, trials):
    rng, bootstrap, days = np.random.default_rng(0), Bootstrap(n_rows, overlap=overlap), overlap or 1
    passed = []
    for _ in range(trials):
        actual = np.convolve(rng.normal(size=n_rows + days - 1), np.ones(days) / np.sqrt(days), "valid")
        model, climatology = rng.normal(size=(2, n_rows, 20))
        passed.append(judge(actual, bootstrap, cgan_uc=model, climatology=climatology).passed)
    assert np.mean(passed) >= 0.95


def test_a_perfect_model_of_rare_events_passes_on_rows_that_hold_none():
    rng = np.random.default_rng(0)
    model, climatology = (rng.binomial(1, rate, (10, 1000)).astype(float) for rate in (0.1, 0.07))
    assert judge(np.zeros(10), cgan_uc=model, climatology=climatology).passed


@pytest.mark.parametrize(("n_rows", "trials"), [(10, 300), (20_000, 20)])
@pytest.mark.parametrize("signal", [0, 2])
def test_a_perfect_classifier_passes(n_rows, trials, signal):
    rng, bootstrap = np.random.default_rng(0), Bootstrap(n_rows)
    climatology = np.tile([0.92, 0.05, 0.03], (n_rows, 1))
    passed = []
    for _ in range(trials):
        logits = np.log([0.9, 0.06, 0.04]) + signal * rng.normal(size=(n_rows, 3))
        model, actual = special.softmax(logits, axis=1), (logits + rng.gumbel(size=logits.shape)).argmax(1)
        nll = {"cgan_uc": scores.nll(model, actual), "climatology": scores.nll(climatology, actual)}
        reasons = verdict.check_confidence(model.max(axis=1), scores.is_correct(model, actual))
        passed.append(not reasons + verdict.check_skill(nll, "NLL", bootstrap, LOG_LIKELIHOOD_BY_LUCK))
    assert np.mean(passed) >= 0.95


@pytest.fixture
def noise():
    values = np.random.default_rng(0).normal(size=(2000, 101))
    return values[:, 0], values[:, 1:]


@pytest.mark.parametrize(
    ("shift", "stretch", "words"),
    [(0, 0.8, "too narrow"), (0, 1.3, "too wide"), (0.25, 1, "below its median")],
)
def test_miscalibration_is_named(noise, shift, stretch, words):
    actual, draws = noise
    (reason,) = judge(actual, cgan_uc=shift + stretch * draws).reasons
    assert reason.startswith("MISCALIBRATED")
    assert words in reason


def test_slight_miscalibration_is_tolerated_on_any_number_of_rows():
    values = np.random.default_rng(0).normal(size=(100_000, 21))
    assert judge(values[:, 0], cgan_uc=0.97 * values[:, 1:]).passed


def test_collapsed_draws_fail_unless_they_are_right(noise):
    actual, draws = noise
    assert "IGNORES ITS NOISE" in faults(judge(actual, cgan_uc=1e-3 * draws))
    assert judge(actual, cgan_uc=np.float32(actual[:, None] + 0 * draws)).passed


def test_only_losing_to_climatology_fails(noise):
    actual, draws = noise
    sharp = actual[:, None] + 0.1 * draws
    assert faults(judge(actual, cgan_uc=draws, climatology=sharp)) == ["LOSES TO CLIMATOLOGY"]
    judged = judge(actual, cgan_uc=draws, climatology=3 * draws, garch=sharp)
    assert judged.passed
    assert judged.remarks == ["By CRPS it is better than climatology; worse than garch."]


def test_intervals_that_cover_under_half_fail_even_on_three_independent_rows():
    pit = np.r_[np.linspace(0.06, 0.94, 40), np.zeros(30), np.ones(30)]
    assert "90% intervals are too narrow" in find_coverage_faults(pit, effective_rows=3)[0]
    assert not find_coverage_faults(pit[:70], effective_rows=3)
