from dataclasses import replace

import keras
import numpy as np
import pytest
import scoringrules
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from cganuc_tf.conditioning import ensemble_heads
from cganuc_tf.errors import UserError
from cganuc_tf.examples import Examples, Layout
from cganuc_tf.networks.layers import MemberDense
from cganuc_tf.networks.paper_stock import build_discriminator, build_generator
from cganuc_tf.recipes import PAPER, GanSettings, make_recipe
from cganuc_tf.training import losses
from cganuc_tf.training.adversarial import train_generator
from cganuc_tf.training.batches import Batches, Feed
from cganuc_tf.training.features import all_heads
from cganuc_tf.training.folds import hold_out
from cganuc_tf.training.gan import ConditionalGAN
from cganuc_tf.training.loop import Loop
from cganuc_tf.training.optimizers import FusedAdam, orthogonalize

RNG = np.random.default_rng(0)
FEATURES, TARGETS = RNG.normal(size=(64, 6)).astype("f"), RNG.normal(size=(64, 5)).astype("f")


def small_gan():
    return ConditionalGAN(build_generator(6, width=8, seed=1), build_discriminator(6, width=8, seed=2), PAPER.gan)


def test_fit_and_the_loop_take_the_same_steps():
    fitted, looped, untrained = small_gan(), small_gan(), small_gan()
    history = fitted.fit(FEATURES, TARGETS, batch_size=16, epochs=1, shuffle=False, verbose=0)
    Loop(looped).run([tf.constant(FEATURES), tf.constant(TARGETS)], np.arange(64).reshape(4, 16), np.ones(4))
    assert set(history.history) == {"discriminator_loss", "generator_loss"}
    for network in ("generator", "discriminator"):
        by_fit, by_loop, before = (getattr(gan, network).get_weights() for gan in (fitted, looped, untrained))
        assert not np.allclose(by_fit[0], before[0])
        for one, other in zip(by_fit, by_loop, strict=True):
            np.testing.assert_allclose(one, other, atol=1e-6)


def test_the_step_has_the_papers_losses_in_the_papers_order():
    gan = small_gan()
    features = tf.constant(FEATURES)
    draws = gan.generator([gan._noise(64), features])
    real, fake = (gan.discriminator([each, features]).numpy() for each in (tf.constant(TARGETS), draws))
    logs = gan.train_step((features, tf.constant(TARGETS)))
    hinge = np.maximum(1 - real, 0).mean() + np.maximum(1 + fake, 0).mean()
    assert float(logs["discriminator_loss"]) == pytest.approx(hinge, rel=1e-5)
    updated = gan.discriminator([draws, features]).numpy()
    assert float(logs["generator_loss"]) == pytest.approx(-updated.mean(), rel=1e-4)


def test_the_paper_recipe_has_section_ds_schedule():
    recipe = make_recipe("paper", "prices")
    feature, gan = recipe.feature, recipe.gan
    assert (feature.epochs, feature.batch_size, feature.learning_rate) == (5000, 128, 1e-4)
    assert (gan.epochs, gan.batch_size, gan.beta_1, gan.beta_2, recipe.draws) == (2000, 512, 0, 0.9, 100)
    assert (gan.discriminator_learning_rate, gan.generator_learning_rate) == (8e-4, 2e-4)
    assert (gan.hinge_weight, gan.score_weight, gan.weight_decay) == (1, 0, 0)


def test_fused_adam_is_adam():
    results = []
    for optimizer in (FusedAdam(0.1, 0.5, 0.9), keras.optimizers.Adam(0.1, 0.5, 0.9)):
        variable = keras.Variable([1.0, -2.0])
        for _ in range(5):
            optimizer.apply([variable.value**3], [variable])
        results.append(variable.numpy())
    np.testing.assert_allclose(*results, rtol=1e-5)


@pytest.mark.parametrize("shape", [(2, 24, 8), (2, 8, 24), (2, 90, 8)])
def test_orthogonalize_evens_out_singular_values(shape):
    values = np.linalg.svd(orthogonalize(tf.constant(1e-3 * RNG.normal(size=shape), tf.float32)), compute_uv=False)
    assert values.min() > 0.6 and values.max() < 1.3


@pytest.mark.parametrize("rank", [1, 3, 16])
def test_a_tall_matrix_is_orthogonalized_as_its_transpose_is(rank):
    rng = np.random.default_rng(rank)
    tall = tf.constant(rng.normal(size=(2, 200, rank)) @ rng.normal(size=(2, rank, 16)), tf.float32)
    wide = orthogonalize(tf.transpose(tall, (0, 2, 1)))
    np.testing.assert_allclose(orthogonalize(tall), tf.transpose(wide, (0, 2, 1)), atol=1e-3)


def test_scores_match_the_reference():
    draws, targets = RNG.normal(size=(8, 20, 1)).astype("f"), RNG.normal(size=(20, 1)).astype("f")
    reference = scoringrules.crps_ensemble(targets[:, 0], draws[..., 0].T, estimator="fair")
    np.testing.assert_allclose(losses.energy_score(targets, tf.constant(draws)), reference, atol=1e-5)
    heads = RNG.normal(size=(20, 2)).astype("f")
    reference = scoringrules.crps_normal(targets[:, 0], heads[:, 0], np.exp(heads[:, 1]))
    np.testing.assert_allclose(losses.gaussian_crps(targets, heads), reference, atol=1e-5)


@given(st.integers(1, 40), st.integers(1, 16), st.lists(st.integers(1, 9), min_size=1, max_size=4))
def test_batches_deal_every_row_once_an_epoch(rows, size, takes):
    dealer = Batches(np.arange(rows), size, np.random.default_rng(0))
    dealt = np.concatenate([dealer.take(steps).ravel() for steps in takes])
    assert len(dealt) == size * sum(takes)
    assert np.ptp(np.bincount(dealt, minlength=rows)) <= 1


@given(st.integers(5, 200), st.integers(3, 20), st.integers(0, 99))
def test_groups_are_held_out_whole_and_every_member_keeps_rows(count, members, seed):
    groups = np.repeat(np.arange(count), 3)
    rows, holders = hold_out(groups, members, np.random.default_rng(seed))
    assert all(len(set(each)) == len(each) >= 2 for each in holders)
    assert (holders.reshape(-1, 3, holders.shape[1]) == holders[::3, None]).all()
    assert np.bincount(holders.ravel()).max() < len(groups)
    assert len(rows) % 3 == 0


def test_a_gan_that_diverges_falls_back_and_says_so():
    examples = Examples(FEATURES, TARGETS, np.ones(64, "f"), np.arange(64), Layout(6))
    wild = GanSettings(epochs=12, generator_learning_rate=1e20)
    generator, history = train_generator(examples, wild, 0, progress=False)
    assert "diverged" in history.notes[0]
    assert all(np.isfinite(weights).all() for weights in generator.get_weights())
    with pytest.raises(UserError, match="diverged"):
        train_generator(examples, replace(PAPER.gan, epochs=12, generator_learning_rate=1e30), 0, progress=False)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gan_depth": 1}, "gan_depth must be a whole number, from 2 to 32; got 1"),
        ({"gan_depth": 2.5}, "whole number"),
        ({"gan_dept": 3}, "no setting 'gan_dept'"),
        ({"feature_learning_rate": float("nan")}, "feature_learning_rate"),
        ({"gan_hinge_weight": 0, "gan_score_weight": 0}, "both 0"),
    ],
)
def test_bad_settings_are_refused_by_name(changes, message):
    with pytest.raises(UserError, match=message):
        make_recipe("calibrated", "table", **changes)


class Blocks:
    """Three blocks of 10 rows, whose one input numbers them from 100."""

    rows, blocks = 30, 3

    def block(self, number):
        inputs = np.arange(10, dtype="f")[:, None] + 100 + 10 * number
        return inputs, -inputs


@given(st.integers(1, 12), st.sampled_from([1, 2, 5, 10]))
def test_a_feed_deals_each_member_its_own_rows_and_every_streamed_one(calls, size):
    inputs = np.arange(20, dtype="f")[:, None]
    examples = Examples(inputs, -inputs, np.ones(20, "f"), np.arange(20), Layout(1), more=Blocks())
    own, rates = [np.arange(10), np.arange(10, 20)], np.linspace(0, 1, 50 // size)
    stretches = list(Feed(examples, own, size, np.random.default_rng(0)).stretches(rates, calls))
    np.testing.assert_array_equal(np.concatenate([each.rates for each in stretches]), rates)
    for member, rows in enumerate(own):
        dealt = np.concatenate([each.data[0].numpy()[each.batches[:, member]].ravel() for each in stretches])
        assert sorted(dealt) == sorted([*rows, *rows, *range(100, 130)])


@pytest.mark.parametrize("rows", [1, 203, 2049])
def test_padding_leaves_the_members_answers_as_they_are(rows):
    inputs, values = keras.Input((None, 3), batch_size=4), RNG.normal(size=(rows, 3)).astype("f")
    ensemble = keras.Model(inputs, MemberDense(4, 2, 1.0, 0)(inputs))
    np.testing.assert_allclose(all_heads(ensemble, values), ensemble_heads(ensemble, values), atol=1e-6)
