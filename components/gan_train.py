"""Trains the GAN on the frozen features, and on request adds conformal scores to the model."""

from typing import TYPE_CHECKING

from cganuc_tf.components.artifact_types import Features, Model, TableData, TrainingHistory
from cganuc_tf.components.spec import Input, Output, component
from cganuc_tf.recipes import Recipe

if TYPE_CHECKING:
    from cganuc_tf.data.table_dataset import TableDataset
    from cganuc_tf.predictor import Predictor


@component
def gan_train(
    features: Input[Features],
    model: Output[Model],
    history: Output[TrainingHistory],
    *,
    recipe: Recipe,
    seed: int,
) -> None:
    from cganuc_tf.examples import Examples
    from cganuc_tf.predictor import Predictor
    from cganuc_tf.saving import read_features, save_predictor
    from cganuc_tf.training.adversarial import train_generator

    examples = Examples.read(features.path / "gan_examples.npz")
    generator, training = train_generator(examples, recipe.gan, seed, progress=True)
    save_predictor(Predictor(*read_features(features.path), generator, recipe, seed), model.path)
    training.write(history.path)


@component
def conformal_scores(data: Input[TableData], trained: Input[Model], model: Output[Model]) -> None:
    from cganuc_tf.data.table_dataset import TableDataset
    from cganuc_tf.saving import load_predictor, save_predictor

    save_predictor(add_conformal_scores(load_predictor(trained.path), TableDataset.read(data.path)), model.path)


def add_conformal_scores(predictor: Predictor, dataset: TableDataset) -> Predictor:
    from cganuc_tf.coding.tables import TableCoding
    from cganuc_tf.conformal import conformalize

    assert isinstance(predictor.coding, TableCoding)
    raw = predictor.coding.raw_inputs(dataset.features("conformal"))
    return conformalize(predictor, raw, dataset.targets("conformal").to_numpy())
