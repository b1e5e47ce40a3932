"""Trains the baselines and predicts the held-out rows with them."""

from typing import Any

from cganuc_tf.components.artifact_types import BaselinePredictions, PriceData, TableData
from cganuc_tf.components.spec import Input, Output, component

BASELINE_DRAWS = 1000


@component
def price_baselines(data: Input[PriceData], predictions: Output[BaselinePredictions], *, depth: int, seed: int) -> None:
    import numpy as np

    from cganuc_tf.baselines.bnn import bnn_draws
    from cganuc_tf.baselines.climatology import climatology_draws
    from cganuc_tf.baselines.garch import GarchForecaster
    from cganuc_tf.baselines.neural import ann_draws, paper_rows
    from cganuc_tf.data.price_dataset import PriceDataset

    dataset = PriceDataset.read(data.path)
    task = dataset.closes.to_numpy(), dataset.train_end, dataset.origins, dataset.horizon
    rows, garch = paper_rows(*task), GarchForecaster(*task[:2])
    notes: dict[str, Any] = {"notes": garch.notes} if garch.notes else {}
    # Only the last day is scored.
    np.savez(
        predictions.path / "predictions.npz",
        garch=garch.draws(*task[2:], BASELINE_DRAWS, seed)[..., -1:],
        climatology=climatology_draws(*task, BASELINE_DRAWS, seed)[..., -1:],
        ann=ann_draws(rows, depth, seed, progress=True),
        bnn=bnn_draws(rows, depth, BASELINE_DRAWS, seed, progress=True)[..., -1:],
        **notes,
    )


@component
def table_baselines(data: Input[TableData], predictions: Output[BaselinePredictions], *, seed: int) -> None:
    import numpy as np

    from cganuc_tf.baselines.boosting import boosting_draws, boosting_probabilities
    from cganuc_tf.data.table_dataset import TableDataset

    dataset = TableDataset.read(data.path)
    training, test, groups = (
        dataset.features("training"),
        dataset.features("test"),
        dataset.groups("training"),
    )
    if dataset.task == "classification":
        indices, classes = dataset.class_indices("training"), len(dataset.labels())
        boosting = boosting_probabilities(training, indices, test, classes, seed, groups)
        climatology = np.tile(np.bincount(indices, minlength=classes) / len(indices), (len(test), 1))
    else:
        targets = dataset.targets("training").to_numpy(np.float64)
        boosting = boosting_draws(training, targets, test, BASELINE_DRAWS, seed, groups)
        climatology = np.random.default_rng(seed).choice(targets, (len(test), BASELINE_DRAWS))
    np.savez(predictions.path / "predictions.npz", boosting=boosting, climatology=climatology)
