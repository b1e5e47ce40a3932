"""The test images as they are, and as the paper's sections A and B alter them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cganuc_tf.data.image_dataset import ImageDataset
from cganuc_tf.data.image_labels import sample_rows
from cganuc_tf.data.image_options import TrialOptions
from cganuc_tf.data.image_store import Images
from cganuc_tf.errors import UserError

CLEAN = "clean"
NOISE_LEVELS = (0.1, 0.2, 0.3, 0.4)
BLEND_LEVELS = tuple(step / 20 for step in range(1, 11))


@dataclass(frozen=True)
class Trial:
    """Some test images, each `(1 - level) * X + level * other`.

    Attributes:
        kind: What the other is: "noise", uniform on the pixel range; or "blend", an image of another class.
        level: The paper's `a` or `b`.
        rows: The test images used.
        partners: For a blend, the other image of each.
    """

    kind: str
    level: float
    rows: np.ndarray
    partners: np.ndarray | None = None

    @property
    def name(self) -> str:
        return f"{self.kind}_{self.level:g}"

    def batches(self, images: Images, seed: int) -> Iterator[np.ndarray]:
        """The altered images, rounded to whole grey levels as a file would be."""
        done = 0
        for own in images[self.rows].batches():
            places = slice(done, done := done + len(own))
            if self.partners is not None:
                other = images[self.partners[places]].read()
            else:  # seeded by row, so that an image's noise does not depend on the size of the sample
                seeds = ([seed, round(100 * self.level), row] for row in self.rows[places])
                other = np.stack([np.random.default_rng(each).uniform(0, 255, own.shape[1:]) for each in seeds])
            yield ((1 - self.level) * own + self.level * other).round().astype(np.uint8)


def paper_trials(dataset: ImageDataset, options: TrialOptions, seed: int) -> list[Trial]:
    """Every noise level and every blend, each on one sample of the test images."""
    labels, noisy, blended = dataset.rows("test")["label"].to_numpy(), options.noisy_images, options.blended_images
    trials = [Trial("noise", level, sample_rows(labels, noisy, seed)) for level in NOISE_LEVELS if noisy]
    if blended:
        classes = np.unique(labels, return_inverse=True)[1]
        if not classes.any():
            raise UserError("Interpolation needs test images of two classes. Add some, or set --blended_images 0.")
        rng, partners = np.random.default_rng([seed, 9]), np.arange(len(labels))
        while (is_alike := classes[partners] == classes).any():
            partners[is_alike] = rng.integers(len(labels), size=is_alike.sum())
        rows = sample_rows(labels, blended, seed)
        trials += [Trial("blend", level, rows, partners[rows]) for level in BLEND_LEVELS]
    return trials
