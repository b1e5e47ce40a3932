"""Each network against its table. A dense layer from a to b has a * b + b parameters."""

import keras
import numpy as np
import pytest

from cganuc_tf.baselines.bnn import build_bnn
from cganuc_tf.networks.layers import Projection
from cganuc_tf.networks.paper_stock import build_ann, build_discriminator, build_feature_network, build_generator


def rows(model):
    """The layers as the supplement writes them."""
    described = []
    for layer in model.layers:
        if isinstance(layer, keras.layers.Dense):
            described += [f"FC({layer.units})"] + ["ReLU"] * (layer.activation is keras.activations.relu)
        elif isinstance(layer, keras.layers.Dropout):
            described.append(f"Dropout({layer.rate})")
        elif isinstance(layer, keras.layers.BatchNormalization):
            described.append(f"BN({layer.momentum})")
        elif not isinstance(layer, keras.layers.InputLayer):
            described.append(type(layer).__name__)
    return described


@pytest.mark.parametrize(("depth", "parameters"), [(3, 20_609), (5, 53_633), (7, 86_657)])
def test_table_s1(depth, parameters):
    ann = build_ann(30, depth)
    assert rows(ann) == ["FC(128)", "ReLU", "Dropout(0.2)"] * (depth - 2) + ["FC(128)", "ReLU", "FC(1)"]
    assert ann.count_params() == parameters == 3968 + (depth - 2) * 16_512 + 129


@pytest.mark.parametrize("depth", [3, 5, 7])
def test_table_s2(depth):
    bnn = build_bnn(30, depth=depth, rows=100)
    layers = [(type(layer).__name__, layer.units, layer.activation.__name__) for layer in bnn.layers]
    assert layers == [("DenseFlipout", 128, "relu")] * (depth - 1) + [("DenseFlipout", 5, "linear")]
    # Each weight has a mean and a scale; each bias has one value.
    assert bnn.count_params() == (2 * 3840 + 128) + (depth - 2) * (2 * 16_384 + 128) + (2 * 640 + 5)


def test_the_bnn_weighs_its_divergence_by_the_rows_and_not_by_the_batch():
    def divergence(training_rows, batch):
        bnn = build_bnn(30, depth=3, rows=training_rows)
        bnn(np.zeros((batch, 30), np.float32))
        return float(sum(bnn.losses))

    assert divergence(100, 4) == pytest.approx(10 * divergence(1000, 64), rel=1e-4)


def test_table_s6():
    network = build_feature_network(30)
    assert rows(network) == ["FC(128)", "ReLU", "Dropout(0.2)", "BN(0.99)"] * 3 + ["FC(128)", "FC(5)"]
    assert network.count_params() == 3968 + 3 * 16_512 + 3 * 512 + 645 == 55_685
    assert network.layers[-2].name == "features"


@pytest.mark.parametrize(("depth", "parameters"), [(3, 18_333), (5, 51_357), (7, 84_381)])
def test_table_s7(depth, parameters):
    generator = build_generator(128, depth=depth)
    assert [each.shape for each in generator.inputs] == [(None, 4), (None, 128)]
    assert rows(generator) == ["FC(4)", "FC(4)", "Projection"] + ["FC(128)", "ReLU"] * (depth - 1) + ["FC(5)"]
    assert generator.count_params() == parameters == 20 + 516 + 640 + (depth - 2) * 16_512 + 645


@pytest.mark.parametrize(("depth", "parameters"), [(3, 18_317), (5, 51_341), (7, 84_365)])
def test_table_s8(depth, parameters):
    discriminator = build_discriminator(128, depth=depth)
    assert rows(discriminator) == ["FC(128)", "ReLU"] * (depth - 1) + ["FC(4)", "FC(4)", "Projection", "FC(1)"]
    assert discriminator.count_params() == parameters == 768 + (depth - 2) * 16_512 + 516 + 516 + 5


def test_projection_multiplies_each_draw_by_its_own_row():
    two_draws_of_two_rows = np.array([[1.0], [2.0], [3.0], [4.0]], np.float32)
    product = Projection()(two_draws_of_two_rows, np.array([[10.0], [100.0]], np.float32))
    assert np.ravel(product).tolist() == [10, 200, 30, 400]
