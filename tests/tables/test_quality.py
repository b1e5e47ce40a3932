"""The default settings, on data whose truth is known."""

import numpy as np
import pytest

from cganuc_tf import CGANRegressor
from cganuc_tf.evaluation.scores import coverage, pit


def test_draws_keep_out_of_the_gap_between_two_peaks():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (4000, 2))
    y = x[:, 0] + np.where(rng.random(4000) < 0.5 + 0.35 * x[:, 1], 1, -1) + 0.1 * rng.normal(size=4000)
    offsets = CGANRegressor().fit(x, y).predict_distribution([[0, -0.8], [0, 0], [0, 0.8]], 4000).draws
    assert np.mean(np.abs(offsets) < 0.5) < 0.05
    np.testing.assert_allclose((offsets > 0).mean(axis=1), [0.22, 0.5, 0.78], atol=0.08)


def test_two_targets_keep_a_dependence_that_changes_with_the_row():
    rng = np.random.default_rng(0)
    x, (first, second) = rng.uniform(-1, 1, (3000, 1)), rng.normal(size=(2, 3000))
    y = np.stack([first, 0.8 * np.sign(x[:, 0]) * first + 0.6 * second], axis=1)
    draws = CGANRegressor().fit(x, y).predict_distribution([[-0.6], [0.6]], 4000).draws
    assert [np.corrcoef(row.T)[0, 1] for row in draws] == pytest.approx([-0.8, 0.8], abs=0.15)


def test_fifty_rows_give_honest_intervals():
    ranks = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(450, 4))
        y = x[:, 0] + np.sin(x[:, 1]) + 0.5 * rng.normal(size=450)
        draws = CGANRegressor().fit(x[:50], y[:50]).predict_distribution(x[50:], 200).draws
        ranks.append(pit(draws, y[50:], rng))
    assert coverage(np.concatenate(ranks), 0.9) == pytest.approx(0.9, abs=0.05)
    assert coverage(np.concatenate(ranks), 0.5) == pytest.approx(0.5, abs=0.07)
