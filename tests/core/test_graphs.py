"""Tracing is slow and graphs are large, so none is made or kept without need."""

import gc
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager.context import context

from cganuc_tf import CGANRegressor, generating, load
from cganuc_tf.networks.calibrated_gan import build_class_generator, build_generator, shape_layer
from cganuc_tf.noise import make_row_noise


def graphs():
    gc.collect()
    return set(context().list_function_names())


def fitted(rows, seed=0):
    x = np.random.default_rng(seed).normal(size=(rows, 2))
    return CGANRegressor(feature_members=3, feature_epochs=2, gan_epochs=2, random_state=seed).fit(x, x[:, 0]), x


def test_new_numbers_of_rows_and_draws_trace_nothing():
    model, x = fitted(100)
    model.predict(x[:3])
    before = graphs()
    for rows, draws in [(1, 7), (50, 1000), (100, 33)]:
        model.predict_distribution(x[:rows], draws, seed=rows)
    assert graphs() == before


def test_models_that_are_dropped_leave_no_graph(tmp_path):
    fitted(100)
    before = graphs()
    model, x = fitted(105, seed=1)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict(x), model.predict(x))
    del model
    assert graphs() <= before


def test_a_fit_does_not_depend_on_the_fits_before_it():
    (first, x), _, (again, _) = fitted(100), fitted(102, seed=5), fitted(100)
    np.testing.assert_array_equal(first.predict(x), again.predict(x))


@pytest.mark.parametrize("outputs", [1, 3])
def test_skipping_an_untrained_generators_layers_changes_no_draw(outputs, monkeypatch):
    x = np.random.default_rng(0).exponential(size=(100, 4))
    model = CGANRegressor(feature_members=3, feature_epochs=2, gan_epochs=0).fit(x, x[:, :outputs] + x[::-1, :1])
    assert generating.untrained_shape(model.predictor_.generator) is not None
    skipping = model.predict_distribution(x, 50).draws
    monkeypatch.setattr(generating, "untrained_shape", lambda generator: None)
    whole = CGANRegressor.from_predictor(replace(model.predictor_)).predict_distribution(x, 50).draws
    np.testing.assert_allclose(skipping, whole, rtol=1e-5, atol=1e-6)


GENERATORS = {
    "numbers": lambda: build_generator(4, 2, depth=3, width=8, noise_size=1),
    "shallow": lambda: build_generator(4, 1, depth=2, width=8, noise_size=4),
    "classes": lambda: build_class_generator(3, depth=3, width=8, noise_size=1),
}


@pytest.mark.parametrize("kind", GENERATORS)
@pytest.mark.parametrize(("draws_in_cache", "noise_at_once"), [(1, 1), (20, 150), (14, 2**22), (32_768, 45)])
def test_pieces_of_any_size_give_the_draws_of_the_whole(monkeypatch, kind, draws_in_cache, noise_at_once):
    rng, rows, count, generator = np.random.default_rng(0), 23, 7, GENERATORS[kind]()
    size = generator.inputs[0].shape[-1]
    generator.set_weights([rng.normal(size=each.shape) for each in generator.weights])
    features = tf.constant(rng.uniform(-0.9, 2, size=(rows, 4)), tf.float32)
    mixing = shape.mixing.numpy() if (shape := shape_layer(generator)) else None
    noise = make_row_noise(features, size, tf.constant(count), 0, mixing).gather_rows(slice(None))
    whole = generator([tf.reshape(noise, (-1, size)), features]).numpy().reshape(count, rows, -1)
    monkeypatch.setattr(generating, "DRAWS_IN_CACHE", draws_in_cache)
    monkeypatch.setattr(generating, "NOISE_AT_ONCE", noise_at_once)
    pieces = generating.generate(generator, features, features, tf.constant(count), 0)
    np.testing.assert_allclose(pieces, whole.transpose(1, 0, 2), rtol=1e-4, atol=1e-3)
