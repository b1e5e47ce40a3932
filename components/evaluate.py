"""Scores the model on the held-out rows beside the baselines, and gives the verdict."""

from typing import TYPE_CHECKING

from cganuc_tf.components.artifact_types import (
    BaselinePredictions,
    Features,
    Model,
    PriceData,
    Report,
    TableData,
    TrainingHistory,
)
from cganuc_tf.components.spec import Input, Output, component

if TYPE_CHECKING:
    import numpy as np

    from cganuc_tf.training.history import History


@component
def evaluate_prices(
    data: Input[PriceData],
    features: Input[Features],
    history: Input[TrainingHistory],
    model: Input[Model],
    delivered: Input[Model],
    baselines: Input[BaselinePredictions],
    report: Output[Report],
    *,
    calendar: str | None,
) -> None:
    from cganuc_tf.data.price_dataset import PriceDataset
    from cganuc_tf.evaluation.held_out_prices import report_on_prices
    from cganuc_tf.saving import load_predictor

    dataset, histories = PriceDataset.read(data.path), read_histories(features, history)
    scored, refitted = load_predictor(model.path), load_predictor(delivered.path)
    report_on_prices(dataset, scored, refitted, read_predictions(baselines), histories, calendar, report.path)


@component
def evaluate_table(
    data: Input[TableData],
    features: Input[Features],
    history: Input[TrainingHistory],
    model: Input[Model],
    baselines: Input[BaselinePredictions],
    report: Output[Report],
    *,
    conformal: float | None,
) -> None:
    from cganuc_tf.data.table_dataset import TableDataset
    from cganuc_tf.evaluation.held_out import report_on_table
    from cganuc_tf.saving import load_predictor

    dataset, histories = TableDataset.read(data.path), read_histories(features, history)
    report_on_table(dataset, load_predictor(model.path), read_predictions(baselines), histories, conformal, report.path)


def read_histories(features: Features, gan: TrainingHistory) -> dict[str, History]:
    from cganuc_tf.training.history import History

    return {"features": History.read(features.path), "gan": History.read(gan.path)}


def read_predictions(baselines: BaselinePredictions) -> dict[str, np.ndarray]:
    import numpy as np

    with np.load(baselines.path / "predictions.npz") as stored:
        return dict(stored)
