"""Trains each exported GAN on the features from `train_densenet`, and writes its test predictions. Needs JAX."""

import itertools
import json
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

from gpu.runtime import compile_program, load_arrays, make_parser, run_in_batches, sample_batches, write_results


def train_gan(
    directory: Path, run: dict[str, Any], batch_shape: list[int], columns: list[jax.Array]
) -> tuple[list[jax.Array], dict[str, Any]]:
    """Returns the final state of `run`, and its step count, duration and mean losses for each call."""
    loop = compile_program(directory / "gan_loop.json")
    state = load_arrays(directory / f"{run['name']}_state.npz")
    sampler = sample_batches(run["rows"], batch_shape, np.random.default_rng(run["seed"]))
    call_count = -(-run["step_count"] // batch_shape[0])
    start = time.perf_counter()
    losses = np.array([loop(state, *columns, next(sampler))[0] for _ in range(call_count)])
    seconds = time.perf_counter() - start
    return state, {"step_count": call_count * batch_shape[0], "seconds": seconds, "losses": losses.tolist()}


def summarize_draws(directory: Path, state: list[jax.Array], features: np.ndarray, batch_size: int) -> dict[str, Any]:
    """Returns the `class_summaries` of the generator's draws for `features`, with new noise for each batch."""
    inference = compile_program(directory / "gan_inference.json")
    seeds = (np.array([0, index], np.int32) for index in itertools.count())
    summaries = run_in_batches(lambda batch: inference(state, batch, next(seeds)), features, batch_size)
    return dict(zip(("probabilities", "uncertainty", "relative_entropy"), summaries, strict=True))


def main() -> None:
    arguments = make_parser(__doc__).parse_args()
    directory = arguments.export_directory / "cifar10"
    output_directory = arguments.output_directory
    schedule = json.loads((directory / "gan_schedule.json").read_text())
    training_features = jax.device_put(np.load(output_directory / "training_features.npy"))
    columns = [training_features, *load_arrays(directory / "training_targets.npz")]
    test_features = np.load(output_directory / "test_features.npy")
    results = {}
    for run in schedule["runs"]:
        name = run["name"]
        state, results[name] = train_gan(directory, run, schedule["batch_shape"], columns)
        summaries = summarize_draws(directory, state, test_features, schedule["inference_batch_size"])
        np.savez(output_directory / f"{name}.npz", **summaries)
        write_results(output_directory / "gans.json", results)
        print(f"{name}: {results[name]['seconds']:.1f} s, last losses {results[name]['losses'][-1]}", flush=True)


if __name__ == "__main__":
    main()
