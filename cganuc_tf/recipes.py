"""The two recipes, `calibrated` and `paper`, as settings of one set of networks and training code."""

import math
from dataclasses import Field, dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any

from cganuc_tf.errors import UserError
from cganuc_tf.limits import MAX_DRAWS_PER_ROW

RECIPES = ("calibrated", "paper")
MAX_SEED = 2**31 - 1
# Members, width and batch size, by the most rows that they serve.
ENSEMBLE_SIZES = {3000: (16, 32, 64), 20_000: (12, 32, 256), 200_000: (12, 48, 256), math.inf: (12, 48, 512)}


def setting(default: Any, meaning: str, least: float = 0, most: float = math.inf) -> Any:
    return field(default=default, metadata={"meaning": meaning, "least": least, "most": most})


@dataclass(frozen=True)
class FeatureSettings:
    """How the feature network is built and trained. None leaves a setting to the number of rows."""

    recipe: str = "calibrated"
    members: int | None = setting(None, "Members of the ensemble", 3, 128)
    width: int | None = setting(None, "Units in each hidden layer", 1, 4096)
    depth: int = setting(3, "Hidden layers", 1, 32)
    waves: int = setting(4, "Sine waves for each numeric input", 0, 64)
    frequency: float = setting(15.0, "Spread of the waves' first frequencies")
    sparsity: float = setting(1.0, "How hard numeric inputs that do not help are shut out; needs waves")
    label_smoothing: float = setting(
        0.05, "Share of each class label that is spread over the classes by frequency", 0, 0.5
    )
    epochs: int | None = setting(None, "Passes over the rows, at most", 1)
    batch_size: int | None = setting(None, "Rows in each step", 1, 65536)
    learning_rate: float = setting(0.015, "Adam's learning rate", 1e-12)
    muon_ratio: float = setting(4.0, "Muon's learning rate over Adam's; 0 uses Adam alone")
    weight_decay: float = setting(0.03, "Decay of the weights that Muon updates")
    most_steps: int = 6000  # unless `epochs` is given


@dataclass(frozen=True)
class GanSettings:
    """How the GAN is built and trained. None leaves a setting to the number of rows."""

    recipe: str = "calibrated"
    depth: int = setting(3, "The n of cGAN-UC-n", 2, 32)
    width: int = setting(32, "Units in each hidden layer", 1, 4096)
    noise_size: int = setting(1, "Noise inputs; the calibrated recipe adds one for each output", 1, 256)
    epochs: int | None = setting(None, "Passes over the rows; 0 keeps the generator as it starts")
    batch_size: int | None = setting(None, "Rows in each step", 1, 65536)
    generator_learning_rate: float = setting(0.005, "Adam's learning rate for the generator", 1e-12)
    discriminator_learning_rate: float = setting(0.01, "Adam's learning rate for the discriminator", 1e-12)
    beta_1: float = setting(0.5, "Adam's decay of the mean gradient", 0, 0.9999)
    beta_2: float = setting(0.99, "Adam's decay of the mean squared gradient", 0, 0.99999)
    weight_decay: float = setting(0.15, "Decay of the generator's kernels, which draws it back to its start")
    hinge_weight: float = setting(0.1, "Weight of the adversarial loss")
    score_weight: float = setting(1.0, "Weight of the energy score, or the log score for classes")
    draws: int = setting(8, "Draws for each row behind that score", 2, 256)
    validation_share: float = setting(0.25, "Share of the GAN's rows that it is checked on", 0.01, 0.5)
    residual_shape: int = setting(1, "1 starts from the held-out residuals' shape, 0 from a normal", 0, 1)


@dataclass(frozen=True)
class Recipe:
    """Every setting of a fit. Build one with `make_recipe`."""

    name: str = "calibrated"
    feature: FeatureSettings = FeatureSettings()
    gan: GanSettings = GanSettings()
    draws: int = setting(1000, "Draws behind each summary", 20, MAX_DRAWS_PER_ROW)
    window: int | None = setting(None, "Closes that a price forecast looks at", 10, 5000)
    adaptation: float = setting(0.0, "How far a price forecast's width follows its recent errors; 0 is off", 0, 1)
    peers: int = setting(0, "1 lets a price forecast's width follow the other symbols given with it", 0, 1)


PAPER = Recipe(
    "paper",
    FeatureSettings("paper", width=128, epochs=5000, batch_size=128, learning_rate=1e-4, muon_ratio=0.0),
    GanSettings(
        "paper",
        width=128,
        noise_size=4,
        epochs=2000,
        batch_size=512,
        generator_learning_rate=2e-4,
        discriminator_learning_rate=8e-4,
        beta_1=0.0,
        beta_2=0.9,
        weight_decay=0.0,
        hinge_weight=1.0,
        score_weight=0.0,
        validation_share=0.05,
    ),
    draws=100,
    window=31,
)
# Returns are mostly noise, and a smooth function of their volatility.
CALIBRATED_PRICES = Recipe(
    feature=FeatureSettings(members=12, width=16, depth=2, waves=0, muon_ratio=0.0, most_steps=2400),
    gan=GanSettings(batch_size=128),
    adaptation=0.25,
)

_DEFAULTS = {
    ("calibrated", "prices"): CALIBRATED_PRICES,
    ("calibrated", "table"): Recipe(),
    ("paper", "prices"): PAPER,
    ("paper", "table"): PAPER,
}

_SECTIONS: dict[str, Any] = {"feature_": FeatureSettings, "gan_": GanSettings, "": Recipe}
SETTINGS: dict[str, Field] = {
    prefix + each.name: each for prefix, section in _SECTIONS.items() for each in fields(section) if each.metadata
}


def make_recipe(name: str, kind: str, **changes: Any) -> Recipe:
    """A recipe with some settings changed.

    Args:
        name: "calibrated" or "paper".
        kind: "prices" or "table".
        **changes: Settings named as in `SETTINGS`, such as `gan_depth=5`. None keeps the recipe's value.
    """
    if name not in RECIPES:
        raise UserError(f"recipe must be one of {', '.join(RECIPES)}; got {name!r}.")
    checked = {key: check_setting(key, value) for key, value in changes.items() if value is not None}

    def section(prefix: str) -> dict[str, Any]:
        names = (each.name for each in fields(_SECTIONS[prefix]))
        return {name: checked[prefix + name] for name in names if prefix + name in checked}

    recipe = _DEFAULTS[name, kind]
    feature, gan = replace(recipe.feature, **section("feature_")), replace(recipe.gan, **section("gan_"))
    if not gan.hinge_weight and not gan.score_weight:
        raise UserError("gan_hinge_weight and gan_score_weight are both 0. To skip the GAN, set gan_epochs to 0.")
    return replace(recipe, feature=feature, gan=gan, **section(""))


def check_setting(name: str, value: Any) -> int | float:
    """Returns the value in the setting's own type, or says why it cannot be used."""
    if name not in SETTINGS:
        raise UserError(f"There is no setting {name!r}. Choose from: {', '.join(SETTINGS)}.")
    declared = SETTINGS[name]
    return check_number(name, value, declared.metadata["least"], declared.metadata["most"], declared.type is not float)


def check_peers(recipe: Recipe, symbols: int) -> None:
    """Refuses `peers` where it could do nothing."""
    if recipe.peers and (symbols < 2 or recipe.name == "paper"):
        raise UserError("peers needs the calibrated recipe and the prices of several symbols.")


def check_number(name: str, value: Any, least: float, most: float, whole: bool = True) -> Any:
    """Returns a plain `int` or `float` from `least` to `most`, or refuses the value by name."""
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not is_number or not least <= value <= most or not math.isfinite(value):
        span = f"at least {least:,}" if most == math.inf else f"from {least:,} to {most:,}"
        raise UserError(f"{name} must be a {'whole ' if whole else ''}number, {span}; got {value!r}.")
    return int(value) if whole else float(value)


def recipe_from_json(values: dict[str, Any]) -> Recipe:
    """Undoes `dataclasses.asdict`."""
    parts: dict[str, Any] = {"feature": FeatureSettings(**values["feature"]), "gan": GanSettings(**values["gan"])}
    return Recipe(**values | parts)


def flat_settings(recipe: Recipe) -> dict[str, Any]:
    """Every setting under the name that changes it."""
    parts: dict[str, Any] = {"feature_": recipe.feature, "gan_": recipe.gan, "": recipe}
    values = {prefix + each.name: getattr(part, each.name) for prefix, part in parts.items() for each in fields(part)}
    return {name: values[name] for name in SETTINGS}


def sized_features(settings: FeatureSettings, rows: int) -> FeatureSettings:
    """Fills in what was left to the number of rows: few rows pay for many members, many rows for wide ones."""
    members, width, batch_size = next(sizes for most_rows, sizes in ENSEMBLE_SIZES.items() if rows <= most_rows)
    batch_size = settings.batch_size or batch_size
    steps = min(max(25 * math.sqrt(rows), 800), settings.most_steps)
    return replace(
        settings,
        members=settings.members or members,
        width=settings.width or width,
        batch_size=batch_size,
        epochs=settings.epochs or math.ceil(steps / math.ceil(rows / batch_size)),
    )


def sized_gan(settings: GanSettings, rows: int) -> GanSettings:
    """Fills in what was left to the number of rows. Many rows take half as many steps, each twice as large."""
    is_doubled = not settings.batch_size and rows >= 4000
    batch_size = settings.batch_size or (256 if is_doubled else 128)
    steps = min(rows / 2, 3000) / (2 if is_doubled else 1)
    epochs = math.ceil(steps / math.ceil(rows / batch_size)) if settings.epochs is None else settings.epochs
    return replace(settings, batch_size=batch_size, epochs=epochs)
