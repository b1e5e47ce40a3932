"""The inputs and sizes that every side gets. No default was tuned on them."""

import numpy as np

DRAWS = 1000
GAN_ROWS, GAN_BATCH, GAN_EPOCHS = 8192, 512, 15
GAN_STEPS = GAN_EPOCHS * GAN_ROWS // GAN_BATCH
IMAGE_ROWS, IMAGE_BATCH, IMAGE_EPOCHS = 2560, 64, 5
BACKBONE, BACKBONE_SIZE, PHOTOS = "facebook/dinov2-small", 168, 64
ROUNDS = 5
TEST_ROWS, TEST_DRAWS = 5000, 200


def table(rows: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Friedman's first function of ten columns, with skewed noise whose size follows a sixth."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(rows, 10))
    mean = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    return x, mean + (0.3 + x[:, 5]) * (rng.gamma(2.0, size=rows) - 2)


def gan_rows() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.standard_normal((GAN_ROWS, 30), np.float32), rng.standard_normal((GAN_ROWS, 5), np.float32)


def images(rows: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Random pixels and labels of ten classes."""
    rng = np.random.default_rng(0)
    return rng.integers(256, size=(rows, size, size, 3), dtype=np.uint8), rng.integers(10, size=rows)
