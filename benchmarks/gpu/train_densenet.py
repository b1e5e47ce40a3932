"""Trains the exported DenseNet, and writes its features of every training and test image. Needs JAX."""

import json
import math
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from gpu.arrays import read_arrays, write_arrays
from gpu.runtime import (
    compare_with_reference,
    compile_program,
    load_arrays,
    make_parser,
    run_in_batches,
    sample_batches,
    write_results,
)

EVALUATION_INTERVAL = 25  # epochs


class DenseNetTrainer:
    """Holds the exported programs, the training set and the state, all on the device."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.schedule = json.loads((directory / "densenet_schedule.json").read_text())
        self.loop = compile_program(directory / "densenet_loop.json")
        self.inference = compile_program(directory / "densenet_inference.json")
        self.state = load_arrays(directory / "densenet_state.npz")
        images = jax.device_put(np.load(directory / "training_images.npy"))
        self.columns = [images, *load_arrays(directory / "training_targets.npz")]

    def check_first_steps(self) -> dict[str, Any]:
        """Compares a few steps on a copy of the initial state with TensorFlow's float32 results on the CPU."""
        state_path = self.directory / "densenet_state.npz"
        state = load_arrays(state_path)
        with np.load(self.directory / "densenet_reference.npz") as reference:
            batches = np.resize(reference["batches"], self.schedule["batch_shape"])
            (losses,) = self.loop(state, *self.columns, batches, np.int32(len(reference["batches"])))
            return compare_with_reference(reference, read_arrays(state_path), state, np.asarray(losses))

    def train_epochs(self) -> Iterator[dict[str, float]]:
        """Yields the index from 1, the mean loss and the duration of each epoch."""
        sampler = sample_batches(self.schedule["rows"], self.schedule["batch_shape"], np.random.default_rng(0))
        for epoch in range(1, self.schedule["epoch_count"] + 1):
            start = time.perf_counter()
            batches = next(sampler)
            (losses,) = self.loop(self.state, *self.columns, batches, np.int32(len(batches)))
            yield {"epoch": epoch, "loss": np.asarray(losses).item(), "seconds": time.perf_counter() - start}

    def compute_outputs(self, images: np.ndarray) -> list[np.ndarray]:
        """Returns the features and the logits of `images`."""
        return run_in_batches(partial(self.inference, self.state), images, self.schedule["inference_batch_size"])

    def write_weights(self, path: Path) -> None:
        """Writes the weights in the order of `build_densenet().get_weights()`."""
        write_arrays(path, self.state[: self.schedule["weight_count"]])


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--timeout", type=float, default=math.inf, help="Seconds after which no epoch starts")
    arguments = parser.parse_args()
    deadline = time.monotonic() + arguments.timeout
    directory = arguments.export_directory / "cifar10"
    output_directory = arguments.output_directory
    trainer = DenseNetTrainer(directory)
    test_images = np.load(directory / "test_images.npy", mmap_mode="r")
    with np.load(directory / "test_labels.npz") as archive:
        test_labels = archive["labels"]
    check = trainer.check_first_steps()
    print(check, flush=True)

    history = []
    for record in trainer.train_epochs():
        if record["epoch"] == 1 or record["epoch"] % EVALUATION_INTERVAL == 0:
            record["test_accuracy"] = np.mean(trainer.compute_outputs(test_images[0])[1].argmax(axis=1) == test_labels)
            trainer.write_weights(output_directory / "densenet_weights.npz")
        history.append(record)
        write_results(output_directory / "densenet.json", {"check": check, "history": history})
        print(", ".join(f"{name} {value:.4g}" for name, value in record.items()), flush=True)
        if time.monotonic() > deadline:
            break

    trainer.write_weights(output_directory / "densenet_weights.npz")
    training_features = trainer.compute_outputs(np.load(directory / "training_images.npy"))[0]
    np.save(output_directory / "training_features.npy", training_features)
    features, logits = trainer.compute_outputs(test_images.reshape(-1, *test_images.shape[2:]))
    np.save(output_directory / "test_features.npy", features)
    np.save(output_directory / "test_logits.npy", logits)


if __name__ == "__main__":
    main()
