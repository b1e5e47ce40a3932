"""Exports the small networks' train steps, with TensorFlow's results on the CPU. Needs TensorFlow."""

import argparse
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from cganuc_tf.data.image_options import image_recipe
from cganuc_tf.examples import Examples, Layout
from cganuc_tf.networks import paper_stock
from cganuc_tf.recipes import PAPER, GanSettings, Recipe, sized_features, sized_gan
from cganuc_tf.training import features
from cganuc_tf.training.adversarial import build_networks
from cganuc_tf.training.gan import ConditionalGAN
from gpu.arrays import write_arrays
from gpu.exporter import get_state, make_training_loop, read_state, write_program, write_reference
from timing import inputs
from timing.plain_keras import PlainGAN

TABLE_ROW_COUNT = 5000


def export_case(directory: Path, model: Any, columns: list[np.ndarray], batch_shape: tuple[int, ...]) -> None:
    """Writes `model`'s step as a loop, as a single step, and as a single step without TensorFloat-32."""
    directory.mkdir(parents=True, exist_ok=True)
    batches = np.random.default_rng(0).integers(len(columns[0]), size=(inputs.GAN_STEPS, *batch_shape), dtype=np.int32)
    write_arrays(directory / "state.npz", read_state(model))
    write_arrays(directory / "columns.npz", columns)
    for step_count in 1, 10, inputs.GAN_STEPS:
        write_reference(directory / f"reference_{step_count}.npz", model, columns, batches[:step_count])
    for name, step_count, allow_tf32 in ("step_float32", 1, False), ("step", 1, True), ("loop", len(batches), True):
        tf.config.experimental.enable_tensor_float_32_execution(allow_tf32)
        path = directory / f"{name}.json"
        write_program(path, make_training_loop(model), get_state(model), columns, batches[:step_count])


def export_gan(directory: Path, examples: Examples, settings: GanSettings) -> None:
    settings = sized_gan(settings, len(examples.inputs))
    assert settings.batch_size
    model = ConditionalGAN(*build_networks(examples, settings, seed=0), settings)
    export_case(directory, model, [examples.inputs, examples.targets, examples.weights], (settings.batch_size,))


def make_examples(rows: np.ndarray, targets: np.ndarray, is_classification: bool = False) -> Examples:
    weights = np.ones(len(rows), np.float32)
    rows, targets = (array.astype(np.float32) for array in (rows, targets))
    return Examples(rows, targets, weights, np.arange(len(rows)), Layout(rows.shape[1]), is_classification)


def export_stock_cases(directory: Path) -> None:
    """Exports the two sides of the CPU benchmark's GAN step: Tables S7 and S8, and `PlainGAN`."""
    rows, targets = inputs.gan_rows()
    network = paper_stock.build_feature_network(rows.shape[1])
    feature_network = keras.Model(network.input, network.get_layer("features").output)
    export_gan(directory / "stock_gan", make_examples(feature_network(rows).numpy(), targets), PAPER.gan)

    keras.utils.set_random_seed(0)
    model = PlainGAN(feature_network)
    model.networks = [model.generator, model.discriminator]
    model.optimizers = [model.generator_adam, model.discriminator_adam]
    for optimizer, network in zip(model.optimizers, model.networks, strict=True):
        optimizer.build(network.trainable_weights)
    export_case(directory / "plain_gan", model, [rows, targets], (inputs.GAN_BATCH,))
    for name in "feature_network", "generator", "discriminator":
        getattr(model, name).save(directory / "plain_gan" / f"{name}.keras")


def export_class_case(directory: Path) -> None:
    """Exports the GAN of Tables S4 and S5, on random features."""
    rng = np.random.default_rng(0)
    rows = rng.integers(8, size=(2048, 1024)) / 8
    examples = make_examples(rows, np.eye(10)[rng.integers(10, size=len(rows))], is_classification=True)
    export_gan(directory / "class_gan", examples, image_recipe("paper").gan)


def export_calibrated_cases(directory: Path) -> None:
    """Exports the calibrated recipe's ensemble, and its GAN on the trained ensemble's residuals."""
    rows, targets = inputs.table(TABLE_ROW_COUNT)
    examples = make_examples(*((array - array.mean(axis=0)) / array.std(axis=0) for array in (rows, targets[:, None])))
    recipe = Recipe()
    settings = sized_features(recipe.feature, TABLE_ROW_COUNT)
    assert settings.members and settings.batch_size
    network = features._ensemble(examples, settings, seed=0, linear_start=None)
    model = features._trainer(are_classes=False, point_mass_outputs=(), settings=settings, network=network)
    regularizer = network.get_layer("numbers").gates.regularizer
    regularizer.l1 = float(regularizer.l1)  # as a tensor, it would be a program argument that is not in the state
    columns = [examples.inputs, examples.targets, examples.weights]
    export_case(directory / "ensemble", model, columns, (settings.members, settings.batch_size))
    trained = features.train_features(examples, settings, seed=0, progress=False)
    export_gan(directory / "calibrated_gan", trained.gan_examples, recipe.gan)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export_directory", type=Path)
    directory = parser.parse_args().export_directory / "steps"
    export_stock_cases(directory)
    export_class_case(directory)
    export_calibrated_cases(directory)


if __name__ == "__main__":
    main()
