"""Fits the coding and trains the feature network."""

from pathlib import Path
from typing import TYPE_CHECKING

from cganuc_tf.components.artifact_types import Features, PriceData, TableData
from cganuc_tf.components.spec import Input, Output, component
from cganuc_tf.recipes import FeatureSettings

if TYPE_CHECKING:
    from cganuc_tf.coding.base import Coding
    from cganuc_tf.examples import Examples
    from cganuc_tf.training.features import TrainedFeatures


@component
def price_features(
    data: Input[PriceData],
    features: Output[Features],
    *,
    all_prices: bool,
    window: int | None,
    settings: FeatureSettings,
    seed: int,
) -> None:
    from cganuc_tf.coding.prices import price_examples
    from cganuc_tf.data.price_dataset import PriceDataset

    dataset = PriceDataset.read(data.path)
    closes = dataset.closes if all_prices else dataset.closes.iloc[: dataset.train_end]
    train_and_write(*price_examples(closes, dataset.horizon, settings.recipe, window), settings, seed, features.path)


@component
def table_features(data: Input[TableData], features: Output[Features], *, settings: FeatureSettings, seed: int) -> None:
    from cganuc_tf.coding.streamed_rows import read_training_table
    from cganuc_tf.training.tables import train_table_features

    table, streamed = read_training_table(data.path)
    write_trained(*train_table_features(table, settings, seed, True, streamed), features.path)


def train_and_write(coding: Coding, examples: Examples, settings: FeatureSettings, seed: int, folder: Path) -> None:
    from cganuc_tf.training.features import train_features

    write_trained(coding, train_features(examples, settings, seed, progress=True), folder)


def write_trained(coding: Coding, trained: TrainedFeatures, folder: Path) -> None:
    from cganuc_tf.saving import write_features

    write_features(coding, trained.model, folder)
    trained.gan_examples.write(folder / "gan_examples.npz")
    trained.history.write(folder)
