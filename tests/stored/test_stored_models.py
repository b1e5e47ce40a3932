"""Models stored in each format must open in every later release, and give the same distributions.

Never write the model directories or the `_distribution.npy` files again: a new format gets a new directory. Those
files are `describe_draws` of 200,000 independent draws by a release that had pseudo-random noise. The other `.npy`
files pin today's sampler, and are rewritten when it changes.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cganuc_tf import load

TABLE = pd.DataFrame(
    {
        "size": [0.5, np.nan, -9.0],
        "town": ["north", "south", "new"],
        "shop": ["s1", "s29", None],
        "day": pd.to_datetime(["2020-02-01", "2020-03-15", "2021-01-01"]),
    }
)
IMAGES = (np.arange(3 * 8 * 8 * 3).reshape(3, 8, 8, 3) * 37 % 256).astype(np.uint8)
CLOSES = 100.0 + np.arange(80) * 7 % 5
MARKET = pd.DataFrame({"A": CLOSES, "B": CLOSES[::-1] ** 2}, pd.bdate_range("2020-01-01", periods=len(CLOSES)))
DRAWS = {
    "prices": lambda model, count: model.forecast(CLOSES, count).draws,
    "market": lambda model, count: model.forecast(np.tile(CLOSES, 5), count).draws,
    "peers": lambda model, count: model.forecast(MARKET, count).draws,
    "prices_paper": lambda model, count: model.forecast(CLOSES, count).draws,
    "numbers": lambda model, count: model.predict_distribution(TABLE, count).draws,
    "conformal": lambda model, count: model.predict_distribution(TABLE, count).draws[..., None],
    "classes": lambda model, count: model.predict_draws(TABLE, count),
    "images": lambda model, count: model.predict_draws(IMAGES, count),
}
STORED = {
    1: ["prices", "prices_paper", "numbers", "classes", "images"],
    2: ["market", "images"],
    3: ["peers", "images"],
    4: ["market", "conformal"],
}


def compute_mean_deviation(draws):
    return np.abs(draws - np.median(draws, axis=1, keepdims=True)).mean(axis=1)


def describe_draws(draws):
    """Returns `[statistics, rows, outputs]`: the mean deviation, the mean, quantiles, and that of pairs of outputs."""
    draws = draws.astype(np.float64)
    deviation, quantiles = compute_mean_deviation(draws), np.quantile(draws, [0.05, 0.25, 0.5, 0.75, 0.95], axis=1)
    standardized = draws / (deviation[:, None] + 1e-12)
    pair_deviation = compute_mean_deviation(standardized + np.roll(standardized, 1, axis=2)) * deviation / 2
    return np.stack([deviation, draws.mean(axis=1), *quantiles, pair_deviation])


@pytest.mark.parametrize(("version", "kind"), [(version, kind) for version in STORED for kind in STORED[version]])
def test_a_stored_model_keeps_its_distribution_and_gives_its_draws(version, kind):
    directory = Path(__file__).with_name(f"format_{version}")
    model, expected = load(directory / kind), np.load(directory / f"{kind}_distribution.npy")
    errors = np.abs(describe_draws(DRAWS[kind](model, 50_000)) - expected)
    np.testing.assert_array_less(errors, np.broadcast_to(0.04 * expected[0] + 1e-5, errors.shape))
    np.testing.assert_allclose(DRAWS[kind](model, 5), np.load(directory / f"{kind}.npy"), rtol=1e-3, atol=1e-4)
