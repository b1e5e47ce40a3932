"""Lowers TensorFlow functions to the StableHLO programs that `runtime` loads, and records reference results."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import keras
import numpy as np
import tensorflow as tf

from gpu.arrays import flatten_weights


def get_weights(model: Any) -> list[keras.Variable]:
    """Returns the weights of `model.networks`, in order."""
    return [weight for network in model.networks for weight in network.weights]


def get_state(model: Any) -> list[keras.Variable]:
    """Returns every variable of a train step. `get_weights(model)` is a prefix, so inference can share the list."""
    optimizer_variables = [variable for optimizer in model.optimizers for variable in optimizer.variables]
    variables = [*get_weights(model), *model.variables, *model.metrics_variables, *optimizer_variables]
    return list({id(variable): variable for variable in variables}.values())


def read_state(model: Any) -> list[np.ndarray]:
    return [variable.numpy() for variable in get_state(model)]


def make_training_loop(model: Any) -> Callable[..., tf.Tensor]:
    """Returns a function that calls `model.train_step` for each row of `batches`, and returns the mean losses.

    Its arguments are the data columns, `[steps, ..., batch size]` row indices, and an optional `step_count` that
    ends the loop earlier. Without `step_count` the trip count is a constant, so the host never waits for a predicate.
    """

    def run_steps(columns: list[tf.Tensor], batches: tf.Tensor, step_count: tf.Tensor | None = None) -> tf.Tensor:
        def run_step(index: tf.Tensor | int) -> tf.Tensor:
            losses = model.train_step(tuple(tf.gather(column, batches[index]) for column in columns))
            return tf.stack(list(losses.values()))

        if batches.shape[0] == 1:
            return run_step(0)
        stop_index = batches.shape[0] if step_count is None else step_count
        traced_step = tf.function(run_step, autograph=False).get_concrete_function(tf.TensorSpec((), tf.int32))
        _, totals = tf.while_loop(
            lambda index, _: index < stop_index,
            lambda index, totals: (index + 1, totals + traced_step(index)),
            (0, tf.zeros(traced_step.output_shapes)),
            parallel_iterations=1,
        )
        return totals / tf.cast(stop_index, tf.float32)

    return run_steps


def write_program(path: Path, function: Callable[..., Any], state: Sequence[keras.Variable], *arguments: Any) -> None:
    """Writes `function`, traced for the shapes of `arguments`, as JSON.

    TensorFlow appends the captured variables to the program's arguments, and the updated ones to its results.
    `input_indices` and `output_indices` give the index in `state` of each.
    """
    tensors = tf.nest.map_structure(tf.constant, arguments)
    compiled = tf.function(lambda *values: function(*values), jit_compile=True, autograph=False)
    text = compiled.experimental_get_compiler_ir(*tensors)(stage="stablehlo")
    index_by_handle = {id(variable.value.handle): index for index, variable in enumerate(state)}
    input_indices = [index_by_handle[id(handle)] for handle in compiled.get_concrete_function(*tensors).captured_inputs]
    aliases = re.findall(r"parameter_number = (\d+) : i64}, output_index = array<i64: (\d+)>", text)
    aliases.sort(key=lambda alias: int(alias[1]))
    argument_count = len(tf.nest.flatten(tensors))
    output_indices = [input_indices[int(parameter) - argument_count] for parameter, _ in aliases]
    path.write_text(json.dumps({"stablehlo": text, "input_indices": input_indices, "output_indices": output_indices}))


def write_reference(path: Path, model: Any, columns: Sequence[np.ndarray], batches: np.ndarray) -> None:
    """Trains `model` on `batches` without XLA, writes its losses and trainable weights, and restores its state."""
    initial_state = read_state(model)
    # One seed gives different noise with and without XLA, so this operation alone is compiled.
    with mock.patch.object(tf.random, "stateless_normal", tf.function(tf.random.stateless_normal, jit_compile=True)):
        run_steps = tf.function(make_training_loop(model), autograph=False)
        losses = run_steps([tf.constant(column) for column in columns], tf.constant(batches))
    indices = [index for index, weight in enumerate(get_weights(model)) if weight.trainable]
    weights = flatten_weights(read_state(model), indices)
    np.savez_compressed(path, batches=batches, losses=losses, weight_indices=indices, weights=weights)
    for variable, value in zip(get_state(model), initial_state, strict=True):
        variable.assign(value)
