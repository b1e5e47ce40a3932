"""Runs a trained model on a data set's held-out rows, and writes the report and the predictions."""

from pathlib import Path

import numpy as np
import pandas as pd

from cganuc_tf.answers import table_answers, target_column
from cganuc_tf.coding.tables import TableCoding
from cganuc_tf.data.spreadsheet import write_csv
from cganuc_tf.data.table_dataset import TIME_BLOCKS, TableDataset
from cganuc_tf.evaluation.classification import evaluate_classification
from cganuc_tf.evaluation.regression import evaluate_regression
from cganuc_tf.evaluation.result import Evaluation, RunFacts
from cganuc_tf.evaluation.verdict import MODEL
from cganuc_tf.predictor import Arrays, Predictor
from cganuc_tf.recipes import flat_settings
from cganuc_tf.training.history import History

MIN_TIME_BLOCK_COUNT = 3  # with fewer, the verdict could not judge the coverage


def run_facts(
    title: str, facts: dict[str, str], notes: list[str], predictor: Predictor, histories: dict[str, History]
) -> RunFacts:
    """Adds the model's settings, curves and notes to what is known of the data."""
    settings = {name: "by size" if value is None else value for name, value in flat_settings(predictor.recipe).items()}
    return RunFacts(
        title,
        facts,
        notes + [note for history in histories.values() for note in history.notes],
        {"recipe": predictor.recipe.name, "seed": predictor.seed, **settings},
        {stage: history.curves for stage, history in histories.items()},
    )


def report_on_table(
    dataset: TableDataset,
    predictor: Predictor,
    baselines: Arrays,
    histories: dict[str, History],
    conformal: float | None,
    folder: Path,
) -> None:
    """Scores the model on the test rows."""
    coding = predictor.coding
    assert isinstance(coding, TableCoding)
    features, actual = dataset.features("test"), dataset.targets("test")
    answers, raw = table_answers(predictor, features, conformal=conformal), coding.raw_inputs(features)
    facts = {
        "Table": f"{dataset.name}: {len(dataset.feature_names)} columns to predict from",
        "Task": dataset.task_statement,
        "Split": dataset.split_statement,
        "Delivered model": "refitted on all the rows" if dataset.split == "time" else "the one that was scored",
        "Unfamiliar": f"{answers['unfamiliar'].sum():,} test rows are unlike the training rows",
    }
    run = run_facts(f"{dataset.name}: {', '.join(dataset.target_names)}", facts, dataset.notes, predictor, histories)
    if coding.classes is None:
        draws = {MODEL: predictor.draw(raw, predictor.resolve_draw_count(), 0)["draws"], **baselines}
        groups = _group_test_rows(dataset, predictor, draws[MODEL])
        uncertainty = answers[[target_column(coding, name, "uncertainty") for name in actual]].to_numpy()
        evaluation = evaluate_regression(draws, actual, features, uncertainty, run, groups)
    else:
        indices = dataset.class_indices("test")
        evaluation = evaluate_classes(
            predictor, raw, indices, dataset.labels(), baselines, run, features, dataset.groups("test")
        )
    evaluation.write(folder)
    actual = actual.rename(columns=lambda name: target_column(coding, name, "actual"))
    write_csv(pd.concat([actual, answers], axis=1).reset_index(names="row"), folder / "predictions.csv")


def _group_test_rows(dataset: TableDataset, predictor: Predictor, draws: np.ndarray) -> np.ndarray | None:
    """Returns `[rows]` labels of the test rows that are not independent.

    All later rows share the error of the trend's forecast. The larger its part in their variance, the fewer
    independent periods they are worth.
    """
    coding = predictor.coding
    assert isinstance(coding, TableCoding)
    if dataset.split != "time" or coding.trend is None:
        return dataset.groups("test")
    raw, trend = coding.raw_inputs(dataset.features("test")), coding.trend
    at_last_time = raw | {trend.input: np.minimum(raw[trend.input], trend.start + trend.span)}
    own_variances = predictor.draw(at_last_time, draws.shape[1], 0)["draws"].var(axis=1)
    shared_fraction = 1 - np.median((own_variances + 1e-30) / (draws.var(axis=1) + 1e-30), axis=0).min()
    block_count = max(round(1 / max(shared_fraction, 1 / TIME_BLOCKS)), MIN_TIME_BLOCK_COUNT)
    return dataset.groups("test") if block_count == TIME_BLOCKS else dataset.assign_time_blocks("test", block_count)


def evaluate_classes(
    predictor: Predictor,
    raw: Arrays,
    actual: np.ndarray,
    labels: list,
    baselines: Arrays,
    run: RunFacts,
    features: pd.DataFrame | None,
    groups: np.ndarray | None = None,
) -> Evaluation:
    """Scores the model beside its own feature network and the baselines. `labels` may add unseen classes."""

    def summarise(sampled: Arrays) -> Arrays:
        spread = sampled["draws"].astype(np.float64).std(axis=1).mean(axis=1)
        return predictor.summaries(np, sampled) | {"spread": spread}

    answers = predictor.reduce(raw, predictor.resolve_draw_count(), 0, summarise)
    own = {MODEL: answers["probabilities"], "softmax": predictor.feature_probabilities(raw)}
    probabilities = {name: np.pad(each, ((0, 0), (0, len(labels) - each.shape[1]))) for name, each in own.items()}
    uncertainty, spread = {MODEL: answers["uncertainty"]}, float(answers["spread"].mean())
    return evaluate_classification(
        probabilities | baselines, actual, list(map(str, labels)), uncertainty, run, features, spread, groups
    )
