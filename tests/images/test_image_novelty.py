"""The out-of-distribution flag keeps its false positive rate on new images."""

import numpy as np
import pytest

from cganuc_tf.training.image_novelty import fit_novelty_detector


def sample_features(row_count, width, rng):
    """Returns nonnegative features with a decaying spectrum and a varying norm, as a backbone's are."""
    mixing = np.random.default_rng(0).normal(size=(width, width)) / np.sqrt(np.arange(1, width + 1))[:, None]
    features = np.maximum(rng.normal(size=(row_count, width)) @ mixing + 1, 0)
    return (features * rng.lognormal(0, 0.2, (row_count, 1))).astype("f")


def compute_flag_rate(detector, features):
    return np.mean(detector(features).numpy() > 0)


def fit_detector(features, rng, groups=None, is_held_out=None):
    groups = np.arange(len(features)) if groups is None else groups
    return fit_novelty_detector(features, groups, groups >= 0 if is_held_out is None else is_held_out, rng)


@pytest.mark.parametrize("width", [16, 300])
@pytest.mark.parametrize("row_count", [10, 40, 250, 1200])
def test_the_false_positive_rate_is_near_nominal_for_any_size(row_count, width):
    rng = np.random.default_rng(row_count)
    new_features = sample_features(2000, width, rng)
    detectors = [fit_detector(sample_features(row_count, width, rng), rng) for _ in range(3)]
    rate = np.mean([compute_flag_rate(detector, new_features) for detector in detectors])
    assert (0.003 if row_count > 200 else 0) <= rate < 0.03
    assert compute_flag_rate(detectors[0], new_features * 8) > 0.9


def test_features_of_an_ordinary_norm_and_another_direction_are_flagged():
    rng = np.random.default_rng(0)
    features = sample_features(300, 100, rng)
    one_hot = np.eye(100, dtype="f") * np.linalg.norm(features, axis=1).mean() / 10
    assert compute_flag_rate(fit_detector(features, rng), one_hot) > 0.9


def test_thresholds_ignore_images_that_the_backbone_memorized():
    rng = np.random.default_rng(0)
    features = sample_features(2000, 30, rng)
    is_held_out = np.arange(2000) < 100
    features[100:] = (features[100:] + features.mean(axis=0)) / 2
    assert (
        compute_flag_rate(fit_detector(features, rng, is_held_out=is_held_out), sample_features(2000, 30, rng)) < 0.03
    )


def test_thresholds_hold_for_new_groups():
    rng = np.random.default_rng(0)
    groups = np.arange(400) // 10
    features = sample_features(40, 100, rng)[groups] + rng.normal(0, 0.05, (400, 100)).astype("f")
    assert compute_flag_rate(fit_detector(features, rng, groups), sample_features(2000, 100, rng)) < 0.03
