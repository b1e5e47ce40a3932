import numpy as np
import pandas as pd
import pytest
from scipy import special

from cganuc_tf.baselines import boosting
from cganuc_tf.baselines.boosting import boosting_draws, boosting_probabilities
from cganuc_tf.evaluation import scores

pytestmark = pytest.mark.filterwarnings("error")


def messy_table(n_rows, rng):
    return pd.DataFrame(
        {
            "x": rng.normal(size=n_rows),
            "identifier": [f"row {index}" for index in range(n_rows)],
            "colour": pd.Categorical(rng.choice(["red", "blue", None], n_rows)),
            "mixed": rng.choice(np.array([1, "one", None], object), n_rows),
            "flag": pd.array(rng.choice([True, False, None], n_rows), "boolean"),
            "count": pd.array(rng.choice([1, 2, None], n_rows), "Int64"),
            "when": pd.Series(pd.date_range("2020", periods=n_rows, tz="UTC")).where(rng.random(n_rows) > 0.1),
            "wait": pd.to_timedelta(rng.random(n_rows), "h"),
            "ratio": rng.choice([1, np.inf], n_rows),
            "empty": np.nan,
        }
    )


def coverage(draws, actual):
    return scores.coverage(scores.pit(draws, actual, np.random.default_rng(9)), 0.9)


@pytest.mark.parametrize(
    ("n_train", "cross_fitted", "slack"), [(40, True, 0.1), (900, True, 0.04), (2000, False, 0.05)]
)
def test_draws_are_sharp_and_calibrated(monkeypatch, n_train, cross_fitted, slack):
    if not cross_fitted:
        monkeypatch.setattr(boosting, "MOST_ROWS_FOR_CROSS_FITTING", 1000)
    rng = np.random.default_rng(0)
    table = messy_table(n_train + 1000, rng)
    target = 3 * table["x"].to_numpy() + rng.normal(size=len(table))
    draws = boosting_draws(table[:n_train], target[:n_train, None], table[n_train:].iloc[:, ::-1], 100, 0)
    assert draws.shape == (1000, 100, 1)
    assert coverage(draws[..., 0], target[n_train:]) == pytest.approx(0.9, abs=slack)
    assert scores.crps(draws[..., 0], target[n_train:]).mean() < (1.1 if n_train == 40 else 0.68)


def test_outputs_keep_their_dependence_at_any_scale():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    targets, table = np.c_[1e-6 * (x + noise), 1e12 + x - noise], pd.DataFrame({"x": x})
    draws = boosting_draws(table, targets, table[:1], 500, 0)
    assert np.corrcoef(draws[0].T)[0, 1] < -0.8
    np.testing.assert_array_equal(boosting_draws(table, targets, table[:1], 500, 0), draws)


def test_a_category_with_many_values_is_used():
    rng = np.random.default_rng(0)
    shop = rng.integers(400, size=4000)
    table, target = pd.DataFrame({"shop": shop.astype(str)}), rng.normal(size=(400, 1))[shop]
    draws = boosting_draws(table[:3500], target[:3500], table[3500:], 20, 0)
    assert scores.crps(draws[..., 0], target[3500:, 0]).mean() < 0.2


def test_groups_keep_copies_of_a_row_from_narrowing_the_draws():
    rng = np.random.default_rng(0)
    groups = np.arange(60).repeat(8)
    table, target = pd.DataFrame(rng.normal(size=(60, 3))[groups]), rng.normal(size=(60, 1))[groups]
    draws = boosting_draws(table, target, pd.DataFrame(rng.normal(size=(500, 3))), 100, 0, groups)
    assert coverage(draws[..., 0], rng.normal(size=500)) > 0.8


def test_probabilities_are_calibrated_with_a_rare_and_an_absent_class():
    rng = np.random.default_rng(0)
    table = messy_table(3000, rng)
    labels = 2 * (rng.random(3000) < special.expit(3 * table["x"].to_numpy()))
    labels[0] = 3
    probabilities = boosting_probabilities(table[:1000], labels[:1000], table[1000:], 4, 0)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities.min() > 0
    assert scores.ece(probabilities, labels[1000:]) < 0.05
    assert scores.nll(probabilities, labels[1000:]).mean() < 0.43


def test_a_class_with_one_row_among_forty():
    table = messy_table(40, np.random.default_rng(0))
    probabilities = boosting_probabilities(table, (np.arange(40) > 0).astype(int), table, 2, 0)
    assert 0.8 < probabilities[:, 1].mean() < 0.995
