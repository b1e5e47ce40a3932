"""The paper's ANN baseline, and the rows and the training that it shares with the BNN.

The supplement gives them no schedule. Left to run they memorise the training years, so they stop at the
epoch that is best on the latest of those years.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from cganuc_tf.coding.prices import PriceCoding, price_examples
from cganuc_tf.data.price_windows import windows_ending_at
from cganuc_tf.networks.paper_stock import build_ann
from cganuc_tf.recipes import PAPER
from cganuc_tf.training.batches import Batches
from cganuc_tf.training.history import progress_bar
from cganuc_tf.training.loop import Loop
from cganuc_tf.training.losses import squared_error
from cganuc_tf.training.optimizers import FusedAdam
from cganuc_tf.training.supervised import Supervised

BATCH_SIZE = 128
LEARNING_RATE = 1e-3
MOST_EPOCHS = 200
PATIENCE = 10
VALIDATION_SHARE = 0.15


@dataclass(frozen=True)
class PaperRows:
    """Section E's inputs and targets: `[inputs, targets]` to train and to stop on, and the inputs to forecast."""

    coding: PriceCoding
    training: list[np.ndarray]
    validation: list[np.ndarray]
    test_inputs: np.ndarray

    def returns(self, generated: np.ndarray) -> np.ndarray:
        """Simple returns from the networks' units."""
        return self.coding.decode(tf.constant(generated), {}).numpy()


def paper_rows(closes: np.ndarray, train_end: int, origins: np.ndarray, horizon: int) -> PaperRows:
    """Trains on `closes[:train_end]`, and forecasts from each origin's past."""
    coding, examples = price_examples(pd.Series(closes[:train_end]), horizon, "paper", PAPER.window)
    first = round(len(examples.inputs) * (1 - VALIDATION_SHARE))
    parts = [examples.inputs, examples.targets]
    test_inputs = coding.encode({"closes": tf.constant(windows_ending_at(closes, origins, coding.window))}).inputs
    return PaperRows(coding, [each[: first - horizon] for each in parts], [each[first:] for each in parts], test_inputs)


def train_until_worse(
    model: Any,
    data: list[np.ndarray],
    validation_loss: Callable[[], float],
    seed: int,
    name: str,
    progress: bool,
) -> None:
    """Leaves `model.network` with the weights of its best epoch."""
    rows = len(data[0])
    loop, dealer = Loop(model), Batches(np.arange(rows), BATCH_SIZE, np.random.default_rng(seed))
    tensors, steps = [tf.constant(each) for each in data], math.ceil(rows / BATCH_SIZE)
    best_loss, best_epoch, best_weights = math.inf, 0, model.network.get_weights()
    with progress_bar(name, MOST_EPOCHS * steps, progress) as bar:
        for epoch in range(MOST_EPOCHS):
            loop.run(tensors, dealer.take(steps), np.ones(steps))
            bar.update(steps)
            if (loss := validation_loss()) < best_loss:
                best_loss, best_epoch, best_weights = loss, epoch, model.network.get_weights()
            elif epoch - best_epoch >= PATIENCE:
                break
        bar.total = bar.n
    model.network.set_weights(best_weights)


def ann_draws(rows: PaperRows, depth: int, seed: int, progress: bool = False) -> np.ndarray:
    """ANN-n's point forecasts of the last day, as `[rows, 1, 1]` simple returns."""
    inputs, targets = rows.training
    network = build_ann(inputs.shape[1], depth, seed=seed)

    def validation_loss() -> float:
        return float(np.mean(squared_error(rows.validation[1][:, -1:], network(rows.validation[0]))))

    model = Supervised(network, squared_error, FusedAdam(LEARNING_RATE))
    data = [inputs, targets[:, -1:], np.ones(len(inputs), np.float32)]
    train_until_worse(model, data, validation_loss, seed, f"ANN-{depth}", progress)
    return rows.returns(network(rows.test_inputs)[:, None])
