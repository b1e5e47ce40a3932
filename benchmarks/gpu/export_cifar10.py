"""Exports the images, initial states and programs of the paper's CIFAR-10 experiment. Needs TensorFlow."""

import argparse
import json
import math
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from cganuc_tf.data.image_dataset import ImageDataset, prepare_images
from cganuc_tf.data.image_options import BackboneOptions, SplitOptions, TrialOptions, image_recipe
from cganuc_tf.data.image_sources import open_source
from cganuc_tf.data.image_trials import CLEAN, paper_trials
from cganuc_tf.examples import Examples, Layout
from cganuc_tf.networks.densenet import build_densenet
from cganuc_tf.summaries import class_summaries
from cganuc_tf.training import embedding, scratch
from cganuc_tf.training.adversarial import build_networks
from cganuc_tf.training.folds import some_groups
from cganuc_tf.training.gan import ConditionalGAN
from cganuc_tf.training.losses import log_score
from gpu.arrays import write_arrays
from gpu.exporter import get_state, get_weights, make_training_loop, read_state, write_program, write_reference

RECIPE = image_recipe("paper")
SEED = 0
GAN_SEEDS = (0, 1, 2)
IMAGE_SIZE = 32
INFERENCE_BATCH_SIZE = 1000
GAN_STEPS_PER_CALL = 500
REFERENCE_STEP_COUNT = 3


def export_test_images(directory: Path, dataset: ImageDataset) -> None:
    """Writes `[perturbations, rows, 32, 32, 3]` pixels: the test set, then all of it under each perturbation."""
    images = dataset.images("test")
    trials = paper_trials(dataset, TrialOptions(len(images), len(images)), SEED)
    perturbed = [np.concatenate(list(trial.batches(images, SEED))) for trial in trials]
    np.save(directory / "test_images.npy", np.stack([images.read(), *perturbed]))
    labels = np.searchsorted(dataset.training().classes, dataset.rows("test")["label"])
    np.savez(directory / "test_labels.npz", labels=labels, perturbations=[CLEAN, *(trial.name for trial in trials)])


def export_densenet(directory: Path, columns: list[np.ndarray], rows: np.ndarray) -> int:
    """Writes the DenseNet's programs, which train on `rows` of `columns`. Returns the number of features."""
    settings = RECIPE.feature
    assert settings.batch_size
    hardware = scratch.Hardware("mixed_bfloat16", uses_xla=True)  # as on a GPU of compute capability 8.0 or later
    with scratch._computing_in(hardware.policy):
        model = scratch._learner(settings, hardware, build_densenet(seed=SEED))
    batch_shape = (math.ceil(len(rows) / settings.batch_size), settings.batch_size)
    arguments = columns, np.zeros(batch_shape, np.int32), np.int32(0)
    write_program(directory / "densenet_loop.json", make_training_loop(model), get_state(model), *arguments)
    write_arrays(directory / "densenet_state.npz", read_state(model))
    schedule = {
        "epoch_count": settings.epochs,
        "batch_shape": batch_shape,
        "rows": rows.tolist(),
        "weight_count": len(get_weights(model)),
        "inference_batch_size": INFERENCE_BATCH_SIZE,
    }
    (directory / "densenet_schedule.json").write_text(json.dumps(schedule))

    network = build_densenet(seed=SEED)  # the product serves in float32
    extractor = keras.Model(network.input, [network.get_layer("features").output, network.output])
    images = np.zeros((INFERENCE_BATCH_SIZE, *columns[0].shape[1:]), np.uint8)
    path = directory / "densenet_inference.json"
    write_program(path, lambda images: extractor(tf.cast(images, tf.float32)), network.weights, images)
    batches = np.random.default_rng(SEED).choice(rows, (REFERENCE_STEP_COUNT, settings.batch_size)).astype(np.int32)
    reference_model = scratch._learner(settings, scratch.Hardware(), network)
    write_reference(directory / "densenet_reference.npz", reference_model, columns, batches)
    return extractor.outputs[0].shape[-1]


def export_gans(directory: Path, examples: Examples, is_holdout: np.ndarray) -> None:
    """Writes the GAN's programs, and the runs that share them.

    The recipe trains on the holdout images less a validation fraction. The last run trains on the DenseNet's own
    training images, as the paper does.
    """
    settings = RECIPE.gan
    holdout_rows = np.flatnonzero(is_holdout)
    runs = []

    def add_run(name: str, seed: int, rows: np.ndarray, epoch_row_count: int) -> ConditionalGAN:
        assert settings.epochs and settings.batch_size
        model = ConditionalGAN(*build_networks(examples, settings, seed), settings, log_score, seed)
        write_arrays(directory / f"{name}_state.npz", read_state(model))
        step_count = settings.epochs * math.ceil(epoch_row_count / settings.batch_size)
        runs.append({"name": name, "seed": seed, "step_count": step_count, "rows": rows.tolist()})
        return model

    for seed in GAN_SEEDS:
        rng = np.random.default_rng([seed, 2])
        is_validation = some_groups(examples.groups[holdout_rows], settings.validation_share, rng)
        add_run(f"gan_holdout_seed{seed}", seed, holdout_rows[~is_validation], len(holdout_rows))
    training_rows = np.flatnonzero(~is_holdout)
    model = add_run(f"gan_training_seed{SEED}", SEED, training_rows, len(training_rows))

    def summarize_draws(features: tf.Tensor, seed: tf.Tensor) -> list[tf.Tensor]:
        noise = tf.random.stateless_normal((RECIPE.draws * INFERENCE_BATCH_SIZE, settings.noise_size), seed)
        draws = tf.reshape(model.generator([noise, features]), (RECIPE.draws, INFERENCE_BATCH_SIZE, -1))
        summaries = class_summaries(keras.ops, tf.transpose(draws, (1, 0, 2)))
        return [summaries[name] for name in ("probabilities", "uncertainty", "relative_entropy")]

    assert settings.batch_size
    batches = np.zeros((GAN_STEPS_PER_CALL, settings.batch_size), np.int32)
    columns = [examples.inputs, examples.targets, examples.weights]
    write_program(directory / "gan_loop.json", make_training_loop(model), get_state(model), columns, batches)
    arguments = np.zeros((INFERENCE_BATCH_SIZE, examples.layout.width), np.float32), np.zeros(2, np.int32)
    write_program(directory / "gan_inference.json", summarize_draws, get_state(model), *arguments)
    schedule = {"batch_shape": batches.shape, "inference_batch_size": INFERENCE_BATCH_SIZE, "runs": runs}
    (directory / "gan_schedule.json").write_text(json.dumps(schedule))


def export_experiment(directory: Path, dataset: ImageDataset) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    export_test_images(directory, dataset)
    data = dataset.training()
    images = data.images.read()
    targets = np.eye(len(data.classes), dtype=np.float32)[data.indices]
    np.save(directory / "training_images.npy", images)
    write_arrays(directory / "training_targets.npz", [targets, data.weights])
    is_holdout = embedding._unseen(data, BackboneOptions().unseen_share, SEED)
    feature_count = export_densenet(directory, [images, targets, data.weights], np.flatnonzero(~is_holdout))
    placeholder = np.zeros((len(images), feature_count), np.float32)
    examples = Examples(placeholder, targets, data.weights, data.groups, Layout(feature_count), are_classes=True)
    export_gans(directory, examples, is_holdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="CIFAR-10, in any format that `cganuc run --data` accepts")
    parser.add_argument("export_directory", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        dataset = prepare_images(open_source(arguments.data), IMAGE_SIZE, SplitOptions(), SEED, Path(directory))
        export_experiment(arguments.export_directory / "cifar10", dataset)


if __name__ == "__main__":
    main()
