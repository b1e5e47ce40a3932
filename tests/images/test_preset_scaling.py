"""A preset's pixel scaling comes from its own files, or the preset is refused."""

import json
import shutil

import numpy as np
import pytest

from cganuc_tf import UserError
from cganuc_tf.networks.frozen import build_pretrained

hub = pytest.importorskip("keras_hub")


@pytest.fixture(scope="module")
def weights_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("weights")
    sizes = {"patch_size": 4, "num_layers": 1, "hidden_dim": 8, "num_heads": 2, "intermediate_dim": 8}
    hub.models.DINOV2Backbone(**sizes, image_shape=(8, 8, 3), position_embedding_shape=(8, 8)).save_to_preset(directory)
    return directory


@pytest.fixture
def preset(weights_directory, tmp_path):
    return shutil.copytree(weights_directory, tmp_path / "preset")


def assert_scaling(preset, scale, offset):
    layer = build_pretrained(str(preset), 8).get_layer("scaling")
    np.testing.assert_allclose([layer.scale, layer.offset], [np.broadcast_to(scale, 3), np.broadcast_to(offset, 3)])


@pytest.mark.parametrize(
    ("config", "scale", "offset"),
    [
        ({"image_mean": [0.5, 0.25, 0], "image_std": [0.5] * 3}, 2 / 255, [-1, -0.5, 0]),
        ({"image_mean": 0.5, "image_std": 0.5, "do_normalize": False, "rescale_factor": 0.01}, 0.01, 0),
        ({"image_mean": 128, "image_std": 64, "do_rescale": False}, 1 / 64, -2),
    ],
)
def test_the_preprocessor_config_gives_the_scaling(preset, config, scale, offset):
    (preset / "preprocessor_config.json").write_text(json.dumps(config))
    assert_scaling(preset, scale, offset)


@pytest.mark.parametrize("offset", [None, [-100.0, -110.0, -120.0]])
def test_a_converter_without_a_scale_leaves_pixels_unscaled(preset, offset):
    hub.layers.DINOV2ImageConverter(offset=offset).save_to_preset(preset)
    assert_scaling(preset, 1, offset or 0)


@pytest.mark.parametrize("config", [None, {"image_mean": [0.5] * 3}])
def test_a_preset_without_scaling_is_refused(preset, config):
    if config:
        (preset / "preprocessor_config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match="does not specify its pixel scaling"):
        build_pretrained(str(preset), 8)


def test_the_size_is_rounded_up_to_whole_patches(preset):
    hub.layers.DINOV2ImageConverter().save_to_preset(preset)
    assert build_pretrained(str(preset), 10).input.shape == (None, 12, 12, 3)
