"""`cganuc backtest`: walks forward through the prices, refitting on the past alone."""

from absl import flags

from cganuc_tf.pipelines import stock
from cganuc_tf.pipelines.arguments import RECIPE_SETTINGS, TEXT, TRAINING, Arguments, Flag
from cganuc_tf.pipelines.launch import launch
from cganuc_tf.pipelines.market import CALENDAR, TRADING, WEIGHTS
from cganuc_tf.pipelines.orchestrator import RunResult
from cganuc_tf.pipelines.printing import print_run
from cganuc_tf.recipes import flat_settings

FLAGS = {
    "Flags": {
        **TRAINING,
        "out": Flag(TEXT, "backtest", "The folder of outputs"),
        **stock.READING,
        "test_from": Flag(TEXT, None, "YYYY-MM-DD: the first forecast. By default, five years into the prices"),
        "refit_months": Flag(flags.IntegerParser(1, 1200), 12, "Months between refits; 12 is each 1 January"),
        **stock.HORIZON,
        **WEIGHTS,
        **CALENDAR,
        **TRADING,
    },
    "Recipe settings": RECIPE_SETTINGS,
}


def main(arguments: Arguments) -> RunResult:
    pipeline, recipe, used = stock.plan_market(arguments, "backtest", arguments.refit_months)
    record = {"recipe": recipe.name, "seed": arguments.seed, "refit_months": arguments.refit_months}
    result = launch(pipeline, arguments, record | used | flat_settings(recipe))
    print_run(result)
    return result
