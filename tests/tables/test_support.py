import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from cganuc_tf.coding.columns import safe_names
from cganuc_tf.coding.support import fit_support

RNG = np.random.default_rng(0)
TARGETS = {
    "normal": RNG.normal(size=500),
    "grades": RNG.choice([1.0, 1.3, 1.7, 2.0], 500),
    "counts": RNG.negative_binomial(1, 0.02, 500).astype(float),
    "amounts": RNG.lognormal(3, 2, 500),
    "spike at zero": RNG.lognormal(size=500) * (RNG.random(500) < 0.6),
    "spike inside": RNG.normal(size=500) * (RNG.random(500) < 0.7),
    "capped": np.minimum(RNG.normal(40, 10, 500), 50),
    "shares": RNG.beta(2, 1, 500),
    "constant": np.full(500, 3.5),
}


def decoded(name, generated):
    return fit_support(name, TARGETS[name]).decode(tf.constant(generated)).numpy()


@pytest.mark.parametrize("name", TARGETS)
def test_decoding_undoes_encoding_and_never_falls(name):
    generated = fit_support(name, TARGETS[name]).encode(TARGETS[name])
    np.testing.assert_allclose(decoded(name, generated), TARGETS[name], rtol=1e-9, atol=1e-12)
    assert (np.diff(decoded(name, np.linspace(-50, 50, 2001))) >= 0).all()


@pytest.mark.parametrize(
    ("name", "is_possible"),
    [
        ("grades", lambda draws: np.isin(draws, [1.0, 1.3, 1.7, 2.0])),
        ("counts", lambda draws: (draws >= 0) & (draws % 1 == 0)),
        ("amounts", lambda draws: draws > 0),
        ("spike at zero", lambda draws: draws >= 0),
        ("capped", lambda draws: draws <= 50),
        ("shares", lambda draws: (draws >= 0) & (draws <= 1)),
        ("constant", lambda draws: draws == 3.5),
    ],
)
def test_any_generated_value_lands_on_the_support(name, is_possible):
    assert is_possible(decoded(name, np.linspace(-50, 50, 2001))).all()


@pytest.mark.parametrize("name", ["spike at zero", "spike inside"])
def test_a_spike_catches_a_whole_stretch(name):
    support = fit_support(name, TARGETS[name], separates_point_mass=False)
    assert (support.decode(tf.constant(support.encode(np.zeros(1)) + np.linspace(-0.2, 0.2, 9))).numpy() == 0).all()


@pytest.mark.parametrize("name", ["spike at zero", "spike inside"])
def test_a_point_mass_is_nan_in_the_networks_units(name):
    support = fit_support(name, TARGETS[name])
    np.testing.assert_array_equal(np.isnan(support.encode(TARGETS[name])), TARGETS[name] == 0)
    assert support.snap(tf.constant([0.0], tf.float64)) == 0


def test_a_count_may_exceed_the_largest_in_training():
    counts = np.random.default_rng(0).poisson(10, 20_000).astype(float)
    assert fit_support("count", counts).snap(tf.constant([99.2], tf.float64)) == 99


@given(st.lists(st.text(max_size=4) | st.sampled_from(["seed", "Seed", "seed_2", "class", "self"]), max_size=8))
def test_signature_names_are_safe_and_distinct(names):
    safe = safe_names(names)
    assert len(set(safe)) == len(names)
    assert all(name.isidentifier() and name.isascii() and name not in ("seed", "class") for name in safe)
