"""Tables: the pipeline, its flags, and what `run`, `predict` and `inspect` do with a table."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from absl import flags

from cganuc_tf.components.baselines import table_baselines
from cganuc_tf.components.evaluate import evaluate_table
from cganuc_tf.components.feature_train import table_features
from cganuc_tf.components.gan_train import conformal_scores, gan_train
from cganuc_tf.components.ingest import ingest_table
from cganuc_tf.components.refit import refit_table
from cganuc_tf.components.spec import Source
from cganuc_tf.data.options import TableOptions
from cganuc_tf.errors import UserError
from cganuc_tf.pipelines.arguments import LIST, SHARE, SPELLING, TEXT, Arguments, Flag
from cganuc_tf.pipelines.definitions import delivering
from cganuc_tf.pipelines.graph import Pipeline, Step
from cganuc_tf.pipelines.table_prediction import predict as predict
from cganuc_tf.recipes import Recipe

READING = {
    "target": Flag(LIST, None, "The column to predict, or several with commas between"),
    "task": Flag(
        flags.EnumParser(["regression", "classification"]), None, "regression or classification; else inferred"
    ),
    "text_columns": Flag(LIST, None, "Columns to read as text whatever they look like"),
    **SPELLING,
}
CONFORMAL = {"conformal": Flag(SHARE, None, "A level, such as 0.9, for intervals or class sets with a guarantee")}
FLAGS = {
    "run": {
        **READING,
        "time_column": Flag(TEXT, None, "Test on the latest rows by this column, or none; else detected"),
        "group_column": Flag(TEXT, None, "Test on whole groups of this column, or none; else detected"),
        "test_share": Flag(SHARE, TableOptions.test_share, "The share of rows to test on"),
        "ignore_columns": Flag(LIST, None, "Columns not to predict from"),
        "keep_columns": Flag(LIST, None, "Columns to predict from although they look like identifiers or leaks"),
        **CONFORMAL,
    },
    "predict": SPELLING | CONFORMAL,
    "inspect": READING,
}


def table_pipeline(path: Path, options: TableOptions, recipe: Recipe, seed: int) -> Pipeline:
    """Delivers the model that it scores, or after a split by time one that is refitted on all the rows."""
    name = path.name or path.absolute().name  # "." has none
    ingest = Step("ingest", ingest_table, source=Source(path), name=name, options=options, seed=seed)
    data = ingest.output("data")
    features = Step("feature-train", table_features, data=data, settings=recipe.feature, seed=seed)
    gan = Step("gan-train", gan_train, features=features.output("features"), recipe=recipe, seed=seed)
    steps = [ingest, features, gan]
    if options.conformal is not None:
        steps.append(Step("conformal", conformal_scores, data=data, trained=gan.output("model")))
    model = steps[-1].output("model")
    baselines = Step("baselines", table_baselines, data=data, seed=seed)
    evaluate = Step(
        "evaluate",
        evaluate_table,
        data=data,
        features=features.output("features"),
        history=gan.output("history"),
        model=model,
        baselines=baselines.output("predictions"),
        conformal=options.conformal,
    )
    refit = Step(
        "refit", refit_table, source=Source(path), data=data, scored=model, options=options, recipe=recipe, seed=seed
    )
    return delivering("table", [*steps, refit, baselines, evaluate], refit.output("model"))


def plan(arguments: Arguments) -> tuple[Pipeline, Recipe, dict[str, Any]]:
    if not arguments.data or not arguments.target:
        raise UserError("The table pipeline needs --data FILE and --target COLUMN.")
    recipe, options = arguments.make_recipe("table"), arguments.options(TableOptions)
    return table_pipeline(Path(arguments.data), options, recipe, arguments.seed), recipe, asdict(options)


def inspect(arguments: Arguments) -> dict[str, Any]:
    if not arguments.data:
        raise UserError("Name the table with --data FILE.")
    from cganuc_tf.data.table_ingest import inspect_table

    return inspect_table(Path(arguments.data), arguments.options(TableOptions))
