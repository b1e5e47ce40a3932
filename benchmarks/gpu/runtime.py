"""Compiles and runs the programs that `exporter` writes, on JAX's default device. Needs JAX and no TensorFlow."""

import argparse
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax._src import compiler  # JAX has no public function that compiles another framework's StableHLO

from gpu.arrays import flatten_weights, read_arrays


@dataclass(frozen=True)
class Program:
    """A compiled program, and the index in the state of each variable that it reads and updates."""

    executable: Any
    input_indices: list[int]
    output_indices: list[int]

    def __call__(self, state: list[jax.Array], *arguments: Any) -> list[jax.Array]:
        """Returns the exported function's results, and replaces the updated arrays of `state` in place."""
        buffers = [value if isinstance(value, jax.Array) else jax.device_put(value) for value in arguments]
        outputs = self.executable.execute([*buffers, *(state[index] for index in self.input_indices)])
        result_count = len(outputs) - len(self.output_indices)
        for index, value in zip(self.output_indices, outputs[result_count:], strict=True):
            state[index] = value
        return outputs[:result_count]


@cache
def compile_program(path: Path) -> Program:
    stored = json.loads(path.read_text())
    device = jax.devices()[0]
    options = compiler.get_compile_options(num_replicas=1, num_partitions=1)
    executable = device.client.compile_and_load(stored["stablehlo"], [device], options)
    return Program(executable, stored["input_indices"], stored["output_indices"])


def load_arrays(path: Path) -> list[jax.Array]:
    """Copies the arrays of `path` to the device."""
    with jax.enable_x64(True):  # step counters and seeds are int64
        return [jax.device_put(array) for array in read_arrays(path)]


def compare_with_reference(
    reference: Any, initial_state: Sequence[np.ndarray], state: Sequence[jax.Array], losses: np.ndarray
) -> dict[str, Any]:
    """Compares `losses` and the weights in `state` with a `reference` from `exporter.write_reference`.

    `update_error` is the L2 distance between the two sets of weights, divided by the L2 norm of the reference's
    update. A program that updated nothing would score 1.
    """
    indices = reference["weight_indices"]
    expected = reference["weights"].astype(np.float64)
    distance = np.linalg.norm(flatten_weights(state, indices) - expected)
    return {
        "step_count": len(reference["batches"]),
        "losses": losses.tolist(),
        "expected_losses": reference["losses"].tolist(),
        "max_loss_error": float(np.abs(losses - reference["losses"]).max()),
        "update_error": float(distance / np.linalg.norm(expected - flatten_weights(initial_state, indices))),
    }


def sample_batches(rows: Sequence[int], batch_shape: Sequence[int], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yields int32 arrays of `batch_shape` without end, from consecutive permutations of `rows`."""
    indices = np.asarray(rows, np.int32)
    size = int(np.prod(batch_shape))
    pending = indices[:0]
    while True:
        epoch_count = max(0, -((len(pending) - size) // len(indices)))
        pending = np.concatenate([pending, *(rng.permutation(indices) for _ in range(epoch_count))])
        yield pending[:size].reshape(batch_shape)
        pending = pending[size:]


def run_in_batches(
    function: Callable[[np.ndarray], list[jax.Array]], rows: np.ndarray, batch_size: int
) -> list[np.ndarray]:
    """Concatenates each result of `function` over batches of `rows`. The last batch is padded to `batch_size`."""
    results = []
    for start in range(0, len(rows), batch_size):
        batch = rows[start : start + batch_size]
        padded = batch if len(batch) == batch_size else np.resize(batch, (batch_size, *rows.shape[1:]))
        results.append(function(padded))
    return [np.concatenate(parts)[: len(rows)] for parts in zip(*results, strict=True)]


def write_results(path: Path, results: dict[str, Any]) -> None:
    """Writes `results` as JSON, with the device and the JAX version."""
    environment = {"device": jax.devices()[0].device_kind, "jax": jax.__version__}
    path.write_text(json.dumps(environment | results, indent=1))


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("export_directory", type=Path)
    parser.add_argument("output_directory", type=Path, help="An existing directory")
    return parser
