"""The one training loop: it drives a model's `train_step` from inside a graph, on one device or many."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from cganuc_tf.networks.layers import with_plain_silu
from cganuc_tf.training.devices import Strategy, training_strategy

MOST_IDLE_LOOPS = 6


class Loop:
    """Runs many steps for each call from Python.

    Args:
        model: Has `train_step(batch)`, which returns named losses, and `optimizers`.
        strategy: The one that the model was built under, if any. Each replica takes its share of every batch.
    """

    def __init__(self, model: Any, strategy: Strategy = None) -> None:
        self.model, self.strategy = model, strategy or tf.distribute.get_strategy()
        self._base_rates = [float(optimizer.learning_rate.numpy()) for optimizer in model.optimizers]
        self._graph: Callable[..., tf.Tensor] | None = None
        self._loss_names: list[str] = []

    @property
    def variables(self) -> list[Any]:
        """All that a step changes: weights, the states of dropout's seeds, and the optimisers'."""
        every = [*self.model.variables, *(variable for each in self.model.optimizers for variable in each.variables)]
        return list({id(variable): variable for variable in every}.values())

    def run(self, data: Sequence[tf.Tensor], batches: np.ndarray, rates: np.ndarray) -> dict[str, float]:
        """Takes the steps of a `Stretch`, and returns the mean of each loss."""
        if self._graph is None:
            columns = [tf.TensorSpec((None, *column.shape[1:]), column.dtype) for column in data]
            signature = [columns, tf.TensorSpec((None, *batches.shape[1:]), tf.int32), tf.TensorSpec([None])]
            self._graph = tf.function(self._steps, autograph=False).get_concrete_function(*signature)
        losses = self._graph(list(data), tf.constant(batches, tf.int32), tf.constant(rates, tf.float32))
        return dict(zip(self._loss_names, losses.numpy().tolist(), strict=True))

    def _steps(self, data: list[tf.Tensor], batches: tf.Tensor, rates: tf.Tensor) -> tf.Tensor:
        replicas = self.strategy.num_replicas_in_sync

        def replica_step(rows: tf.Tensor) -> tf.Tensor:
            if replicas > 1:
                share = -(-rows.shape[-1] // replicas)
                first = share * tf.distribute.get_replica_context().replica_id_in_sync_group
                rows = tf.gather(rows, (first + tf.range(share)) % rows.shape[-1], axis=-1)
            losses = self.model.train_step(tuple(tf.gather(column, rows) for column in data))
            self._loss_names = list(losses)
            return tf.stack(list(losses.values()))

        def step(index: tf.Tensor, totals: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            for optimizer, base_rate in zip(self.model.optimizers, self._base_rates, strict=True):
                optimizer.learning_rate.assign(base_rate * rates[index])
            if not _is_distributed(self.strategy):
                return index + 1, totals + replica_step(batches[index])
            losses = self.strategy.run(tf.autograph.experimental.do_not_convert(replica_step), (batches[index],))
            return index + 1, totals + self.strategy.reduce("MEAN", losses, axis=None)

        steps = tf.shape(rates)[0]
        _, totals = tf.while_loop(
            lambda index, _: index < steps,
            step,
            (0, tf.zeros(1)),
            shape_invariants=(tf.TensorShape([]), tf.TensorShape([None])),
            parallel_iterations=1,
        )
        return totals / tf.cast(steps, tf.float32)


_idle_loops: dict[Hashable, Loop] = {}
_idle_loops_lock = threading.Lock()


@contextmanager
def loop_on_copies(
    networks: Sequence[keras.Model], trainer: Callable[..., Any], design: Hashable = None
) -> Iterator[Loop]:
    """Lends a loop that trains copies of the networks, on the training devices. Callers copy the weights back.

    Tracing is most of a small fit, so a loop that is done waits for the next fit of the same design.

    Args:
        networks: Are left as they are.
        trainer: Makes a model for `Loop` of the copies, and lists them as its `networks`.
        design: Equal for models that differ only in the values of their variables; None to share nothing.
    """
    strategy = training_strategy()
    is_shared = design is not None and not _is_distributed(strategy)
    with _idle_loops_lock:
        loop = _idle_loops.pop(design, None) if is_shared else None
    if loop is None:
        with strategy.scope() if _is_distributed(strategy) else nullcontext():
            loop = Loop(trainer(*(_copy(network, strategy) for network in networks)), strategy)
    else:
        for optimizer in loop.model.optimizers:
            optimizer.reset()
    for copy, network in zip(loop.model.networks, networks, strict=True):
        copy.set_weights(network.get_weights())
    yield loop
    if is_shared:
        with _idle_loops_lock:
            _idle_loops[design] = loop
            if len(_idle_loops) > MOST_IDLE_LOOPS:
                del _idle_loops[next(iter(_idle_loops))]


def _is_distributed(strategy: Strategy) -> bool:
    """Inside a caller's scope, variables are mirrored even if there is one replica."""
    return strategy.num_replicas_in_sync > 1 or tf.distribute.has_strategy()


def _copy(network: keras.Model, strategy: Strategy) -> keras.Model:
    def copy_layer(layer: keras.Layer) -> keras.Layer:
        config = layer.get_config()
        if isinstance(layer, keras.layers.BatchNormalization):
            config["synchronized"] = strategy.num_replicas_in_sync > 1  # statistics of the whole batch
        return layer.from_config(config)

    return with_plain_silu(keras.models.clone_model(network, clone_function=copy_layer))
