"""`cganuc reproduce cifar10`: the image pipeline, with the paper's experiments on noise and interpolation."""

from absl import flags

from cganuc_tf.data.image_options import TrialOptions
from cganuc_tf.folders import read_json
from cganuc_tf.pipelines import image
from cganuc_tf.pipelines.arguments import RECIPE_SETTINGS, TEXT, TRAINING, Arguments, Flag
from cganuc_tf.pipelines.launch import launch
from cganuc_tf.pipelines.orchestrator import RunResult
from cganuc_tf.pipelines.printing import print_run, print_table
from cganuc_tf.recipes import flat_settings

DEFAULT_DATA = "tfds:cifar10"
NOISE_METRICS = ("accuracy", "ece", "error_auroc", "welch_t")
FLAGS = {
    **TRAINING,
    "data": Flag(TEXT, None, f"CIFAR-10 on disk, or any other images. Without it, {DEFAULT_DATA}"),
    "out": Flag(TEXT, "cifar10-study", "The folder of outputs"),
    "noisy_images": Flag(flags.IntegerParser(0), 10_000, "Test images for each of the 4 noise levels"),
    "blended_images": Flag(flags.IntegerParser(0), 2000, "Test images for each of the 10 interpolations"),
    **image.FLAGS["run"],
    **RECIPE_SETTINGS,
}


def main(arguments: Arguments) -> RunResult:
    trials = TrialOptions(arguments.noisy_images, arguments.blended_images)
    pipeline, recipe, used = image.plan(arguments, DEFAULT_DATA, trials)
    record = {"pipeline": "cifar10", "recipe": recipe.name, "seed": arguments.seed, **used, **flat_settings(recipe)}
    result = launch(pipeline, arguments, record)
    if noise := read_json(result.folder / "metrics.json").get("noise"):
        rows = (
            [level, name, *(f"{each[name][metric]:.3f}" if metric in each[name] else "-" for metric in NOISE_METRICS)]
            for level, each in noise["levels"].items()
            for name in ("cgan_uc", "softmax")
        )
        print_table(f"Under noise, on {noise['rows']:,} images", ["a", "model", *NOISE_METRICS], rows)
    print_run(result)
    return result
