"""`cganuc run`: builds the pipeline that the flags ask for, runs it and prints the result."""

from cganuc_tf.pipelines.arguments import RECIPE_SETTINGS, TRAINING, Arguments
from cganuc_tf.pipelines.kinds import PIPELINE, checked_kind, chosen_kind, kind_flags
from cganuc_tf.pipelines.launch import launch
from cganuc_tf.pipelines.orchestrator import RunResult
from cganuc_tf.pipelines.printing import print_run
from cganuc_tf.recipes import flat_settings

FLAGS = {"Flags": PIPELINE | TRAINING, **kind_flags("run"), "Recipe settings": RECIPE_SETTINGS}


def main(arguments: Arguments) -> RunResult:
    kind = chosen_kind(arguments)
    pipeline, recipe, used = checked_kind(kind, "run", arguments).plan(arguments)
    record = {"pipeline": kind, "recipe": recipe.name, "seed": arguments.seed, **used, **flat_settings(recipe)}
    result = launch(pipeline, arguments, record)
    print_run(result)
    return result
