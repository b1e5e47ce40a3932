"""The steps that only images have. The GAN and the export are those of every pipeline."""

from dataclasses import replace

from cganuc_tf.components.artifact_types import Features, Model, Report, TrainingHistory
from cganuc_tf.components.evaluate import read_histories
from cganuc_tf.components.feature_train import write_trained
from cganuc_tf.components.ingest import log_notes
from cganuc_tf.components.spec import Artifact, Input, Inputs, Output, Source, component
from cganuc_tf.data.image_options import FROM_SCRATCH, BackboneOptions, SplitOptions, TrialOptions
from cganuc_tf.recipes import FeatureSettings


class ImageData(Artifact):
    """`pixels.bin`, `index.parquet`, `schema.json` and `statistics.json`."""


class ImageEmbedding(Artifact):
    """`backbone.keras`, `backbone.json`, `history.json`, and the training images' features in `embedding.npz`."""


class HeldOutFeatures(Artifact):
    """The backbone's features of the test images in `clean.npz`, and a file for each trial."""


@component
def ingest_images(
    files: Inputs[Source], data: Output[ImageData], *, name: str | None, size: int, options: SplitOptions, seed: int
) -> None:
    """`files` holds the user's path. Without one, `name` is `tfds:NAME`, or None for the digits."""
    from cganuc_tf.data.image_dataset import prepare_images
    from cganuc_tf.data.image_sources import open_source

    log_notes(prepare_images(open_source(files[0].path if files else name), size, options, seed, data.path).notes)


@component
def image_backbone(
    data: Input[ImageData],
    own: Inputs[Source],
    embedding: Output[ImageEmbedding],
    *,
    options: BackboneOptions,
    settings: FeatureSettings,
    seed: int,
) -> None:
    """`own` holds the backbone's file or folder, if it is on the user's disk."""
    from cganuc_tf.data.image_dataset import ImageDataset
    from cganuc_tf.training.embedding import embed_training_images

    options = replace(options, backbone=str(own[0].path)) if own else options  # a container has it elsewhere
    embed_training_images(ImageDataset.read(data.path).training(), options, settings, seed, True).write(embedding.path)


@component
def image_features(
    data: Input[ImageData],
    embedding: Input[ImageEmbedding],
    features: Output[Features],
    *,
    settings: FeatureSettings,
    seed: int,
) -> None:
    from cganuc_tf.data.image_dataset import ImageDataset
    from cganuc_tf.training.embedding import Embedding
    from cganuc_tf.training.image_heads import train_image_heads

    training = ImageDataset.read(data.path).training()
    write_trained(*train_image_heads(training, Embedding.read(embedding.path), settings, seed, True), features.path)


@component
def embed_test_images(
    data: Input[ImageData],
    embedding: Input[ImageEmbedding],
    features: Output[HeldOutFeatures],
    *,
    options: TrialOptions,
    seed: int,
) -> None:
    import numpy as np

    from cganuc_tf.coding.images import embed_batches
    from cganuc_tf.data.image_dataset import ImageDataset
    from cganuc_tf.data.image_trials import CLEAN, paper_trials
    from cganuc_tf.training.embedding import Embedding

    dataset, backbone = ImageDataset.read(data.path), Embedding.read(embedding.path).backbone
    images = dataset.images("test")
    jobs = [(each.name, each.batches(images, seed), len(each.rows)) for each in paper_trials(dataset, options, seed)]
    for name, batches, count in [(CLEAN, images.batches(), len(images)), *jobs]:
        np.savez(features.path / f"{name}.npz", allow_pickle=False, **embed_batches(backbone, batches, count, name))


@component
def evaluate_images(
    data: Input[ImageData],
    embedding: Input[ImageEmbedding],
    features: Input[Features],
    history: Input[TrainingHistory],
    models: Inputs[Model],
    held_out: Input[HeldOutFeatures],
    report: Output[Report],
    *,
    options: TrialOptions,
    seed: int,
) -> None:
    """`models` is the model, then perhaps the same without its GAN's training."""
    import numpy as np

    from cganuc_tf.data.image_dataset import ImageDataset
    from cganuc_tf.data.image_trials import paper_trials
    from cganuc_tf.evaluation.held_out_images import report_on_images
    from cganuc_tf.evaluation.verdict import MODEL
    from cganuc_tf.folders import read_json
    from cganuc_tf.saving import load_predictor
    from cganuc_tf.training.history import History

    def raw_inputs(name: str) -> dict[str, np.ndarray]:
        with np.load(held_out.path / f"{name}.npz") as stored:
            return dict(stored)

    dataset, name = ImageDataset.read(data.path), read_json(embedding.path / "backbone.json")["name"]
    backbone = f"{name}, {'trained from scratch' if name in FROM_SCRATCH else 'frozen; it was trained on other data'}"
    predictors = {name: load_predictor(model.path) for name, model in zip((MODEL, "no_gan"), models, strict=False)}
    histories = {"backbone": History.read(embedding.path)} | read_histories(features, history)
    trials = paper_trials(dataset, options, seed)
    report_on_images(dataset, predictors, raw_inputs, trials, backbone, histories, report.path)
