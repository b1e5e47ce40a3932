import logging

import keras
import numpy as np
import pytest
from image_samples import pooling_model, tinted
from keras import layers

from cganuc_tf import UserError
from cganuc_tf.data.image_dataset import LabelledImages
from cganuc_tf.data.image_options import PRETRAINED, BackboneOptions, image_recipe
from cganuc_tf.data.image_store import Images
from cganuc_tf.networks import paper_classes
from cganuc_tf.networks.compact import whitening_weights
from cganuc_tf.networks.densenet import build_densenet
from cganuc_tf.networks.files import read_network
from cganuc_tf.networks.frozen import build_pretrained, wrap_own
from cganuc_tf.recipes import FeatureSettings
from cganuc_tf.training import scratch
from cganuc_tf.training.embedding import embed_training_images
from cganuc_tf.training.image_heads import train_image_heads


def described(layer):
    if isinstance(layer, layers.Conv2D):
        assert layer.strides == (1, 1)
        return f"Conv({layer.filters}, {layer.kernel_size[0]})"
    if isinstance(layer, layers.BatchNormalization):
        return f"BN({layer.momentum})"
    if isinstance(layer, layers.Dense):
        return f"FC({layer.units})" + " ReLU" * (layer.activation is keras.activations.relu)
    return type(layer).__name__


def test_table_s3():
    network, activate = build_densenet(), ["BN(0.99)", "ReLU"]
    block = [*activate, "Conv(128, 1)", *activate, "Conv(32, 3)", "Concatenate"]
    table = ["Conv(64, 5)", *activate]
    for blocks, halved in (6, 128), (12, 256), (24, 512):
        table += [*block * blocks, *activate, f"Conv({halved}, 1)", "AveragePooling2D"]
    table += [*block * 16, *activate, "GlobalAveragePooling2D", "FC(10)"]
    assert [described(layer) for layer in network.layers[2:]] == table
    assert network.count_params() == 7_043_146 and network.get_layer("features").input.shape == (None, 4, 4, 1024)


def test_tables_s4_and_s5():
    rng = np.random.default_rng(0)
    noise, features, outcome = (rng.normal(size=(5, width)).astype(np.float32) for width in (8, 1024, 10))
    generator, discriminator = paper_classes.build_generator(1024), paper_classes.build_discriminator(1024)

    def fc(network, name, units, x):
        kernel, bias = network.get_layer(name).get_weights()
        assert len(bias) == units
        return x @ kernel + bias

    x = noise
    for block, units in enumerate([16, 64, 128]):
        x = fc(generator, f"block{block}_dense", units, x)
        x = (np.maximum(x, 0) if block else x) * fc(generator, f"block{block}_encoding", units, features)
    draws = keras.ops.softmax(fc(generator, "logits", 10, x))
    np.testing.assert_allclose(generator([noise, features]), draws, atol=1e-4)
    x = fc(discriminator, "outcome_dense", 128, outcome) * fc(discriminator, "encoding", 128, features)
    np.testing.assert_allclose(discriminator([outcome, features]), fc(discriminator, "realism", 1, x), atol=1e-4)


def test_the_paper_recipe_has_section_ds_schedule():
    recipe = image_recipe("paper")
    feature, gan = recipe.feature, recipe.gan
    assert (feature.epochs, feature.batch_size, feature.learning_rate) == (200, 128, 1e-4)
    assert (gan.epochs, gan.batch_size, gan.noise_size) == (10_000, 1024, 8)
    assert (gan.discriminator_learning_rate, gan.generator_learning_rate) == (8e-4, 2e-4)
    assert BackboneOptions().name("paper") == "densenet"
    assert scratch._schedule(50_000, BackboneOptions(), feature) == (128, 200 * 391)


def test_the_default_backbone_is_the_best_at_hand(monkeypatch):
    monkeypatch.setattr("cganuc_tf.data.image_options.find_spec", lambda name: True)
    assert [BackboneOptions().name("calibrated", size) for size in (8, 32)] == ["compact", PRETRAINED]
    monkeypatch.setattr("cganuc_tf.data.image_options.find_spec", lambda name: None)
    assert BackboneOptions().name("calibrated", 200) == "compact"


def test_a_long_training_says_so_at_its_start(caplog, monkeypatch):
    monkeypatch.setattr(scratch, "logger", logging.getLogger("announcements"))
    scratch._announce("densenet", 78_200, 128, 128 / 26)
    assert "about 107 hours" in caplog.text and "26 images a second" in caplog.text


def test_whitening_leaves_uncorrelated_unit_numbers():
    images = tinted(200)[0]
    kernel, bias = whitening_weights(images)
    whitened = images[:, :2, :2].reshape(200, -1) @ kernel.reshape(12, 24) + bias
    np.testing.assert_allclose(np.cov(whitened[:, :12].T), np.eye(12), atol=0.3)


def labelled(images, labels, folder):
    (folder / "pixels.bin").write_bytes(images.tobytes())
    rows = np.arange(len(images))
    return LabelledImages.of(Images(folder / "pixels.bin", images.shape[1], rows), labels, rows)


def test_the_gan_learns_from_images_that_the_backbone_never_saw(tmp_path, monkeypatch):
    images, labels = tinted(200, 8)
    labels = np.random.default_rng(1).permutation(labels)  # only memorising can get these right
    data, streamed, stream = labelled(images, labels, tmp_path), set(), scratch._stream

    def watched(*arguments):
        for pixels, rows, rates in stream(*arguments):
            streamed.update(rows)
            yield pixels, rows, rates

    monkeypatch.setattr(scratch, "_stream", watched)
    settings = image_recipe("calibrated", feature_members=3, feature_width=16).feature
    embedding = embed_training_images(data, BackboneOptions("compact", backbone_epochs=10), settings, 0, False)
    examples = train_image_heads(data, embedding, settings, 0, False)[1].gan_examples
    assert len(streamed) == 140 and set(examples.groups) == set(range(200)) - streamed
    assert (examples.inputs[:, :3].argmax(axis=1) == examples.targets.argmax(axis=1)).mean() < 0.55


@pytest.mark.parametrize("is_sided", [False, True])
def test_images_are_mirrored_unless_that_changes_their_class(tmp_path, is_sided):
    images, labels = tinted(400, 8, classes=2)
    if is_sided:
        images = (tinted(400, 8, classes=1)[0] // 3 + np.arange(8)[:, None] * 20).astype(np.uint8)
        images[labels == 1] = images[labels == 1, :, ::-1]
    data, options = labelled(images, labels, tmp_path), BackboneOptions(backbone_epochs=14)
    backbone, _, history = scratch.train_from_scratch(
        "compact", data, np.arange(400) < 100, options, FeatureSettings(), 0, False
    )
    assert history.curves["validation/accuracy"][-1][1] > 0.95
    assert np.allclose(backbone.embed(images[:4]), backbone.embed(images[:4, :, ::-1]), atol=1e-4) != is_sided


def test_mixed_precision_and_xla_train_a_float32_backbone(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "find_hardware", lambda: scratch.Hardware("mixed_float16", uses_xla=True))
    data, options = labelled(*tinted(64, 8), tmp_path), BackboneOptions(backbone_epochs=6)
    backbone, _, history = scratch.train_from_scratch(
        "compact", data, np.zeros(64, bool), options, FeatureSettings(), 0, False
    )
    losses = [loss for _, loss in history.curves["train/loss"]]
    assert losses[0] == pytest.approx(np.log(3), abs=0.01) and losses[-1] < 0.8
    assert backbone.network.output.dtype == keras.config.dtype_policy().name == "float32"


def test_an_own_model_is_pooled_or_refused():
    images = tinted(2)[0].astype(np.float32)
    np.testing.assert_allclose(wrap_own(pooling_model(), 99)(images), images.mean(axis=(1, 2)), rtol=1e-5)
    grey = keras.Sequential([keras.Input((None, None, 1)), layers.GlobalAveragePooling2D()])
    np.testing.assert_allclose(wrap_own(grey, 12)(images)[:, 0], images.mean(axis=(1, 2, 3)), rtol=1e-5)
    with pytest.raises(UserError, match=r"one input of \[rows, height, width"):
        wrap_own(keras.Sequential([keras.Input((5,)), layers.Dense(2)]), 12)


def test_a_backbone_file_that_holds_code_is_refused(tmp_path):
    keras.Sequential([keras.Input((12, 12, 3)), layers.Lambda(lambda x: x)]).save(tmp_path / "own.keras")
    data, options = labelled(*tinted(12), tmp_path), BackboneOptions(str(tmp_path / "own.keras"))
    with pytest.raises(UserError, match=r"own\.keras.*no Lambda"):
        embed_training_images(data, options, FeatureSettings(), 0, False)


def test_a_keras_hub_preset_is_scaled_pooled_and_stored(tmp_path):
    hub = pytest.importorskip("keras_hub")
    sizes = {"patch_size": 4, "num_layers": 1, "hidden_dim": 8, "num_heads": 2, "intermediate_dim": 8}
    preset = hub.models.DINOV2Backbone(**sizes, image_shape=(12, 12, 3), position_embedding_shape=(12, 12))
    preset.save_to_preset(tmp_path / "preset")
    hub.layers.DINOV2ImageConverter(scale=0.01, offset=-1.0).save_to_preset(tmp_path / "preset")
    build_pretrained(str(tmp_path / "preset"), 12).save(tmp_path / "backbone.keras")
    images = tinted(2)[0].astype(np.float32)
    tokens = preset({"images": images * 0.01 - 1}).numpy()
    pooled = np.hstack([tokens[:, 0], tokens[:, 1:].mean(axis=1)])
    np.testing.assert_allclose(read_network(tmp_path / "backbone.keras")(images), pooled, atol=1e-5)
