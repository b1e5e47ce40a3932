import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from image_samples import tinted
from keras import layers

from cganuc_tf.coding.backbone import Backbone
from cganuc_tf.networks.compact import build_compact, whitening_weights
from cganuc_tf.networks.files import read_network
from cganuc_tf.networks.frozen import wrap_own
from cganuc_tf.networks.toom_cook import LARGEST_SIDE, ToomCook, with_toom_cook
from cganuc_tf.training.scratch import _up_to_features


def assert_near(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def result_and_gradients(function, images, variables, rng):
    with tf.GradientTape() as tape:
        tape.watch(images)
        result = function(images)
    return result, *tape.gradient(result, [images, *variables], tf.constant(rng.normal(size=result.shape), tf.float32))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, LARGEST_SIDE), st.booleans(), st.integers(1, 3), st.integers(1, 5), st.integers(1, 5))
def test_results_and_gradients_are_a_convolutions(side, is_cut, rows, channels, filters):
    kept = max(side - is_cut, 1)
    images = tf.constant(np.random.default_rng(side).normal(size=(rows, side, side, channels)), tf.float32)
    start = keras.initializers.HeNormal(0)
    convolution = layers.Conv2D(filters, 3, padding="same", use_bias=False, kernel_initializer=start)
    convolution.build(images.shape)
    found, expected = (
        result_and_gradients(function, images, convolution.weights, np.random.default_rng(0))
        for function in (ToomCook(convolution, kept), lambda x: convolution(x)[:, :kept, :kept])
    )
    for pair in zip(found, expected, strict=True):
        assert_near(*pair)


def compact(images):
    network = build_compact(images.shape[1], 3)
    network.get_layer("whitening").set_weights(whitening_weights(images))
    network.get_layer("logits").kernel.assign(np.random.default_rng(0).normal(size=(160, 3)))
    return network


@pytest.mark.parametrize("size", [18, 32])
def test_a_whole_network_keeps_its_function_and_variables(size):
    images = tinted(8, size)[0].astype(np.float32)
    network = compact(images)
    faster = with_toom_cook(network)
    assert sum(isinstance(layer, ToomCook) for layer in faster.layers) == 4
    assert list(map(id, faster.weights)) == list(map(id, network.weights))
    assert list(map(id, faster.trainable_weights)) == list(map(id, network.trainable_weights))
    for training in (True, False):
        assert_near(faster(images, training=training), network(images, training=training))


def test_a_backbone_that_has_run_is_stored_as_plain_keras(tmp_path):
    images = tinted(3, 16)[0]
    backbone = Backbone(_up_to_features(compact(images), mirrors=True))
    features = backbone.features([images], 3)
    backbone.network.save(tmp_path / "backbone.keras")
    assert_near(features, read_network(tmp_path / "backbone.keras")(images.astype(np.float32)))


def test_a_users_own_convolutions_are_left_alone():
    own = keras.Sequential([keras.Input((8, 8, 3)), layers.Conv2D(64, 1), layers.Conv2D(64, 3, 2, activation="relu")])
    backbone, images = Backbone(wrap_own(own, 8)), tinted(3, 8)[0]
    assert_near(backbone.features([images], 3), backbone.embed(images))
