"""What a user may say about images, and what follows from it. Importing this is instant."""

import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from cganuc_tf.errors import UserError
from cganuc_tf.recipes import Recipe, check_number, make_recipe

TFDS_PREFIX = "tfds:"
PRETRAINED = "hf://facebook/dinov2-small"
FROM_SCRATCH = ("compact", "densenet")
NAMED = (None, "pretrained", *FROM_SCRATCH)
SMALLEST_SIZE, LARGEST_SIZE = 8, 1024
USUAL_SIZE = 224
SMALLEST_PHOTO = 32  # below this, what was learned from photographs is of little use

_RECIPE_CHANGES: dict[str, dict[str, Any]] = {
    # A backbone's features are nearly linearly separable: one wide, strongly decayed layer suits them.
    "calibrated": {
        "feature_waves": 0,
        "feature_members": 10,
        "feature_epochs": 20,
        "feature_batch_size": 256,
        "feature_depth": 1,
        "feature_width": 128,
        "feature_muon_ratio": 2.0,
        "feature_weight_decay": 1.0,
        # Real outcomes are one-hot, so a strong discriminator pulls the draws towards overconfidence.
        "gan_hinge_weight": 0.005,
        "gan_epochs": 15,
        "gan_batch_size": 128,
        "gan_weight_decay": 2.0,
    },
    "paper": {"feature_epochs": 200, "gan_epochs": 10_000, "gan_batch_size": 1024, "gan_noise_size": 8},
}


@dataclass(frozen=True)
class SplitOptions:
    """Which images are trained and tested on. Each is the flag of its name."""

    test_share: float = 0.2
    training_images: int | None = None
    test_images: int | None = None


@dataclass(frozen=True)
class TrialOptions:
    """How many test images each of the paper's experiments alters. 0 skips it."""

    noisy_images: int = 0
    blended_images: int = 0


@dataclass(frozen=True)
class BackboneOptions:
    """Which network sees the pixels, and how it is trained if it is not frozen. Each is the flag of its name."""

    backbone: str | None = None
    image_size: int | None = None
    backbone_epochs: int | None = None
    unseen_share: float = 0.1
    mirror: bool | None = None

    def __post_init__(self) -> None:
        if self.image_size is not None:
            check_number("image_size", self.image_size, SMALLEST_SIZE, LARGEST_SIZE)
        if self.backbone_epochs is not None:
            check_number("backbone_epochs", self.backbone_epochs, 1, 1_000_000)
        check_number("unseen_share", self.unseen_share, 0, 0.5, whole=False)
        # keras-hub's own presets have names such as resnet_50_imagenet.
        is_preset = re.fullmatch(r"\w+://.+|\w+_[\w.]+(?<!\.keras)", str(self.backbone))
        if not (self.backbone in NAMED or is_preset or self.path):
            raise UserError(
                f"There is no backbone {self.backbone!r}. Choose compact, densenet, pretrained, a keras-hub preset "
                f"such as {PRETRAINED}, or a .keras file that exists."
            )

    @property
    def path(self) -> Path | None:
        """The user's own .keras file or preset folder, if the backbone is one."""
        path = Path(str(self.backbone))
        return path if self.backbone not in NAMED and path.exists() else None

    def name(self, recipe: str, size: int = LARGEST_SIZE) -> str:
        """The backbone for images of `size` pixels: the user's choice, or else the best at hand."""
        if self.backbone:
            return PRETRAINED if self.backbone == "pretrained" else self.backbone
        if recipe == "paper":
            return "densenet"
        return PRETRAINED if size >= SMALLEST_PHOTO and find_spec("keras_hub") else "compact"

    def size(self, recipe: str) -> int:
        """The side of the square that the backbone looks at, at most."""
        name = self.name(recipe)
        return self.image_size or (32 if name in FROM_SCRATCH else 168 if name == PRETRAINED else USUAL_SIZE)


def image_recipe(name: str, **changes: Any) -> Recipe:
    """`make_recipe` with the defaults for images. The paper's are those of its section D."""
    given = {setting: value for setting, value in changes.items() if value is not None}
    return make_recipe(name, "table", **_RECIPE_CHANGES.get(name, {}) | given)
