"""The ablation, on generated data whose true distribution is known."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from cganuc_tf import CGANRegressor
from cganuc_tf.evaluation.scores import crps, energy_score

TRAINING_ROWS, TEST_ROWS, DRAWS = 10_000, 4_000, 300
VARIANTS = {
    "Gaussian head alone": {"gan_epochs": 0, "gan_residual_shape": 0},
    "residual shape, no GAN": {"gan_epochs": 0},
    "energy score alone": {"gan_hinge_weight": 0},
    "hinge alone": {"gan_score_weight": 0, "gan_hinge_weight": 1},
    "default": {},
}
type Process = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def centre(x: np.ndarray) -> np.ndarray:
    return np.sin(2 * x[:, 0]) + x[:, 1]


def half_gap(x: np.ndarray) -> np.ndarray:
    return 1.5 + 0.3 * x[:, 1]


def two_peaks(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    side = np.where(rng.random(len(x)) < 0.5 + 0.3 * np.tanh(x[:, 2]), 1, -1)
    return (centre(x) + side * half_gap(x) + 0.2 * rng.normal(size=len(x)))[:, None]


def skewed(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (centre(x) + (rng.gamma(1.5, size=len(x)) - 1.5) * np.exp(0.4 * x[:, 2]) * np.sign(x[:, 3]) / 2)[:, None]


def heavy_tailed(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (centre(x) + rng.standard_t(2.5, len(x)) * np.exp(0.4 * x[:, 2]) / 2)[:, None]


def dependent(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    correlation, (first, second) = 0.95 * np.tanh(2 * x[:, 2]), rng.normal(size=(2, len(x)))
    return np.stack([centre(x) + first, x[:, 0] + correlation * first + np.sqrt(1 - correlation**2) * second], axis=1)


def ablate(process: Process) -> dict[str, dict[str, float]]:
    """Each variant's score over the truth's, in percent; and for two peaks, the share of draws between them."""
    rng = np.random.default_rng(2027)
    x, x_test = rng.uniform(-2, 2, (TRAINING_ROWS, 5)), rng.uniform(-2, 2, (TEST_ROWS, 5))
    y, y_test = process(x, rng), process(x_test, rng)

    def score(draws: np.ndarray, is_stratified: bool = True) -> float:
        if y.shape[1] > 1:
            return energy_score(draws, y_test, is_stratified=is_stratified).mean()
        return crps(draws[..., 0], y_test[:, 0], is_stratified).mean()

    truth = score(np.stack([process(x_test, rng) for _ in range(DRAWS)], axis=1), is_stratified=False)
    excess, in_gap = {}, {}
    for variant, settings in VARIANTS.items():
        draws = CGANRegressor(settings=settings).fit(x, y).predict_distribution(x_test, DRAWS).draws
        excess[variant] = 100 * (score(draws) / truth - 1)
        # The gap ends three standard deviations short of each peak.
        in_gap[variant] = 100 * np.mean(np.abs(draws[..., 0].T - centre(x_test)) < half_gap(x_test) - 0.6)
    return {process.__name__: excess} | ({"% in gap": in_gap} if process is two_peaks else {})


if __name__ == "__main__":
    columns = {}
    for each in (two_peaks, skewed, heavy_tailed, dependent):
        columns |= ablate(each)
    print("Percent above the true distribution's score")
    print(pd.DataFrame(columns).round(1).to_string())
