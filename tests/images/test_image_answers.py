"""Neighbours' votes, and the networks that treat sound and damaged images differently."""

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from cganuc_tf.conditioning import ensemble_heads
from cganuc_tf.examples import Examples, Layout
from cganuc_tf.networks import neighbours
from cganuc_tf.networks.image_answers import LIKELY_DAMAGE, build_image_generator, with_backbones_answer
from cganuc_tf.networks.layers import MemberDense
from cganuc_tf.training.image_reducer import fit_reducer


def voter_of(features, labels, classes):
    targets = np.eye(classes, dtype="f")[labels]
    return neighbours.fit_voter(features, targets, np.zeros(len(labels), bool), np.random.default_rng(0))


def test_votes_find_classes_that_no_plane_separates():
    points = np.random.default_rng(0).normal(size=(1200, 2)).astype("f")
    labels = (points[:, 0] * points[:, 1] > 0).astype(int)
    votes = voter_of(points[:1000], labels[:1000], 2)(points[1000:]).numpy()
    assert np.mean(votes.argmax(axis=1) == labels[1000:]) > 0.93
    np.testing.assert_allclose(votes.sum(axis=1), 0, atol=1e-5)


@settings(max_examples=12)
@given(st.integers(1, 60), st.integers(2, 7), st.integers(0, 99))
def test_no_prototype_is_one_images_features(rows, classes, seed):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(rows, 12)).astype("f")
    voter = voter_of(features, rng.integers(classes, size=rows), classes)
    whitening, prototypes = voter.get_weights()[:2]
    points = features @ whitening
    cosines = points / np.linalg.norm(points, axis=1, keepdims=True) @ prototypes * neighbours.TEMPERATURE
    assert cosines.max() < 0.9999 and np.isfinite(voter(features)).all()


def test_the_number_of_prototypes_has_a_bound(monkeypatch):
    monkeypatch.setattr(neighbours, "MOST_PROTOTYPES", 20)
    features = np.random.default_rng(0).normal(size=(1000, 4)).astype("f")
    assert 15 <= voter_of(features, np.arange(1000) % 2, 2).get_layer("closeness").units <= 22


def test_an_image_and_its_copies_do_not_vote_for_themselves():
    rng = np.random.default_rng(0)
    features, labels = np.tile(rng.normal(size=(200, 30)), (2, 1)).astype("f"), np.tile(rng.integers(2, size=200), 2)
    examples = Examples(features, np.eye(2, dtype="f")[labels], np.ones(400), np.arange(400) % 200, Layout(30), True)
    reducer, _, votes = fit_reducer(examples, np.arange(400) >= 200, rng, np.ones(400, bool))
    assert np.mean(votes.argmax(axis=1) == labels) < 0.6  # the labels are random
    assert np.mean(reducer(features).numpy()[:, -2:].argmax(axis=1) == labels) > 0.8


@pytest.fixture
def conditions():
    """Logits of three classes, no disagreement, the chance of damage, and votes."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(60, 8)).astype("f")
    features[:, 3], features[:, 4] = 0, np.linspace(0, 1, 60)
    return [rng.normal(size=(60, 4)).astype("f"), features]


def test_the_untrained_generator_gives_the_softmax(conditions):
    draws = build_image_generator(3, depth=3, width=8, noise_size=1)(conditions)
    np.testing.assert_allclose(draws, softmax(conditions[1][:, :3], axis=1), atol=1e-6)


def test_on_sound_images_the_generator_only_weighs_logits_and_votes(conditions):
    generator, features = build_image_generator(3, depth=3, width=8, noise_size=1), conditions[1]
    generator.set_weights([np.random.default_rng(1).normal(0, 0.3, each.shape) for each in generator.get_weights()])
    generator.get_layer("opinions").bias.assign([-0.5, 0.2])
    weighed = softmax(0.5 * features[:, :3] + 0.6 * features[:, 5:], axis=1)
    is_same = np.isclose(generator(conditions), weighed, atol=1e-6).all(axis=1)
    np.testing.assert_array_equal(is_same, features[:, 4] <= LIKELY_DAMAGE)


def test_the_backbone_answers_for_sound_images_and_the_ensemble_for_damaged_ones():
    rng, inputs = np.random.default_rng(0), keras.Input((None, 4), batch_size=3)
    ensemble, classifier = keras.Model(inputs, MemberDense(3, 2, 1.0, 0)(inputs)), rng.normal(size=(5, 2))
    rows = np.column_stack([rng.normal(size=(2, 3)), [0.1, 1.0]]).astype("f")
    before, after = (ensemble_heads(each, rows) for each in (ensemble, with_backbones_answer(ensemble, classifier, 1)))
    np.testing.assert_allclose(np.mean(after, axis=0)[0], rows[0] @ classifier[:-1] + classifier[-1], atol=1e-5)
    np.testing.assert_allclose(after[:, 1], before[:, 1], atol=1e-5)
    np.testing.assert_allclose(np.std(after, axis=0), np.std(before, axis=0), atol=1e-5)
