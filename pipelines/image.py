"""Images: the pipeline, its flags, and what `run`, `predict` and `inspect` do with images."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from cganuc_tf.components.gan_train import gan_train
from cganuc_tf.components.images import (
    embed_test_images,
    evaluate_images,
    image_backbone,
    image_features,
    ingest_images,
)
from cganuc_tf.components.spec import Source
from cganuc_tf.data.image_options import TFDS_PREFIX, BackboneOptions, SplitOptions, TrialOptions, image_recipe
from cganuc_tf.errors import UserError
from cganuc_tf.pipelines.arguments import SHARE, TEXT, Arguments, Flag
from cganuc_tf.pipelines.definitions import delivering
from cganuc_tf.pipelines.graph import Pipeline, Step
from cganuc_tf.pipelines.printing import warn
from cganuc_tf.recipes import SETTINGS, FeatureSettings, Recipe

if TYPE_CHECKING:
    import pandas as pd

    from cganuc_tf.predictor import Predictor

COUNT = flags.IntegerParser(1)
FLAGS = {
    "run": {
        "backbone": Flag(TEXT, None, "pretrained, compact, densenet, a keras-hub preset, or a .keras file"),
        "image_size": Flag(COUNT, None, "Pixels that the backbone sees on each side: 168 pretrained, 32 from scratch"),
        "backbone_epochs": Flag(COUNT, None, "Passes over the images, from scratch"),
        "unseen_share": Flag(flags.FloatParser(), BackboneOptions.unseen_share, "The share kept from it, for the GAN"),
        "mirror": Flag(flags.BooleanParser(), None, "Whether mirror images keep their class; else it is tested"),
        "test_share": Flag(SHARE, SplitOptions.test_share, "The share to test on, if the data has no test part"),
        "training_images": Flag(COUNT, None, "Train on a sample of this many images"),
        "test_images": Flag(COUNT, None, "Test on a sample of this many images"),
    },
    "predict": {},
    "inspect": {},
}


def image_pipeline(
    data: str | None, split: SplitOptions, backbone: BackboneOptions, trials: TrialOptions, recipe: Recipe, seed: int
) -> Pipeline:
    """Delivers the very model that it scores. With trials, it also scores that model without its GAN."""
    is_on_disk = data is not None and not data.startswith(TFDS_PREFIX)
    if is_on_disk and not Path(str(data)).exists():
        raise UserError(f"{data} does not exist. Check --data; a TensorFlow data set is named as tfds:cifar10.")
    files, name = ([Source(str(data))], Path(str(data)).resolve().name) if is_on_disk else ([], data)
    size = backbone.size(recipe.name)
    ingest = Step("ingest", ingest_images, files=files, name=name, size=size, options=split, seed=seed)
    common: dict[str, Any] = {"data": ingest.output("data"), "seed": seed}
    own = [Source(backbone.path)] if backbone.path else []
    # Only the paper's recipe trains a backbone by the feature settings; else changing them must not retrain it.
    schedule = recipe.feature if recipe.name == "paper" else FeatureSettings()
    embed = Step("backbone", image_backbone, own=own, options=backbone, settings=schedule, **common)
    common["embedding"] = embed.output("embedding")
    heads = Step("feature-train", image_features, settings=recipe.feature, **common)
    features, recipes = heads.output("features"), {"gan-train": recipe}
    if trials != TrialOptions() and recipe.name != "paper":
        recipes["without-gan"] = replace(recipe, gan=replace(recipe.gan, epochs=0))
    gans = [Step(title, gan_train, features=features, recipe=each, seed=seed) for title, each in recipes.items()]
    held_out = Step("test-features", embed_test_images, options=trials, **common)
    evaluate = Step(
        "evaluate",
        evaluate_images,
        features=features,
        history=gans[0].output("history"),
        models=[gan.output("model") for gan in gans],
        held_out=held_out.output("features"),
        options=trials,
        **common,
    )
    return delivering("image", [ingest, embed, heads, *gans, held_out, evaluate], gans[0].output("model"))


def plan(
    arguments: Arguments, default_data: str | None = None, trials: TrialOptions | None = None
) -> tuple[Pipeline, Recipe, dict[str, Any]]:
    changes = {name: value for name, value in arguments.given().items() if name in SETTINGS}
    recipe, trials = image_recipe(arguments.recipe, **changes), trials or TrialOptions()
    split, backbone = arguments.options(SplitOptions), arguments.options(BackboneOptions)
    pipeline = image_pipeline(arguments.data or default_data, split, backbone, trials, recipe, arguments.seed)
    return pipeline, recipe, asdict(split) | asdict(backbone) | asdict(trials)


def predict(predictor: Predictor, arguments: Arguments) -> pd.DataFrame:
    """The least certain image comes first."""
    import pandas as pd

    from cganuc_tf.answers import class_columns
    from cganuc_tf.coding.images import ImageCoding
    from cganuc_tf.data.image_sources import open_source

    assert isinstance(predictor.coding, ImageCoding)
    source = open_source(arguments.data)
    names, raw = predictor.coding.raw_inputs(source, "images")
    warn(source.notes())
    answers = pd.DataFrame(
        {"file": names} | class_columns(predictor, predictor.summarise(raw, arguments.seed, arguments.draws))
    )
    if unfamiliar := answers["unfamiliar"].sum():
        warn([f"{unfamiliar:,} image(s) are unlike the training images; see the column 'unfamiliar'."])
    return answers.sort_values("uncertainty", ascending=False, kind="stable")


def inspect(arguments: Arguments) -> dict[str, Any]:
    from cganuc_tf.data.image_labels import describe_images, labelled_index
    from cganuc_tf.data.image_sources import open_source

    source = open_source(arguments.data)
    index, notes = labelled_index(source)
    return describe_images(index) | {"notes": source.notes() + notes}
