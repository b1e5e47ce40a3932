"""Stage one for images: trains the shared feature network on a backbone's features, and picks the GAN's rows."""

from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from cganuc_tf.coding.images import ImageCoding
from cganuc_tf.conditioning import FeatureModel
from cganuc_tf.data.image_dataset import LabelledImages
from cganuc_tf.examples import Examples, Layout
from cganuc_tf.networks.image_answers import LIKELY_DAMAGE, with_backbones_answer
from cganuc_tf.pooling import ClassPooling
from cganuc_tf.recipes import FeatureSettings
from cganuc_tf.training import calibration
from cganuc_tf.training.embedding import Embedding
from cganuc_tf.training.features import TrainedFeatures, all_heads, train_features
from cganuc_tf.training.history import History
from cganuc_tf.training.image_novelty import fit_novelty_detector
from cganuc_tf.training.image_reducer import fit_reducer
from cganuc_tf.training.losses import cross_entropy
from cganuc_tf.training.supervised import train_plainly

BACKBONE_SHARES = (0.25, 0.5, 0.75, 1.0)


def train_image_heads(
    data: LabelledImages, embedding: Embedding, settings: FeatureSettings, seed: int, progress: bool
) -> tuple[ImageCoding, TrainedFeatures]:
    """The coding, the feature network, and rows for the GAN that neither it nor the backbone has memorised."""
    coding = ImageCoding(
        data.images.size, data.classes, embedding.name, embedding.backbone, bit_depth=data.images.bit_depth
    )
    rows = embedding.sources
    targets = np.eye(len(data.classes), dtype=np.float32)[data.indices[rows]]
    examples = Examples(embedding.features, targets, data.weights[rows], data.groups[rows], Layout(0), True)
    is_distinct = embedding.find_distinct_rows()
    is_reference = is_distinct & ~embedding.is_damaged
    detector = fit_novelty_detector(
        embedding.features[is_reference],
        examples.groups[is_reference],
        embedding.is_unseen[is_reference],
        np.random.default_rng([seed, 0]),
    )
    if settings.recipe == "paper":
        trained = _linear_head(_with_inputs(examples, embedding.features), embedding, settings, seed, progress)
        return replace(coding, reducer=_add_novelty_output(None, detector, 0)), trained
    reducer, inputs, votes = fit_reducer(examples, embedding.is_damaged, np.random.default_rng([seed, 10]), is_distinct)
    trained = _ensemble_head(_with_inputs(examples, inputs), votes, embedding, settings, seed, progress)
    return replace(coding, reducer=_add_novelty_output(reducer, detector, inputs.shape[1])), trained


def _add_novelty_output(reducer: keras.Model | None, detector: keras.Model, first_vote_index: int) -> keras.Model:
    """Returns `ImageCoding.reducer`. Without `reducer`, its first output is the unchanged features."""
    features = keras.Input(detector.inputs[0].shape[1:], name="features")
    novelty = detector(features)
    if reducer is None:
        inputs = layers.Identity(name="inputs")(features)
    else:
        # An out-of-distribution image still has nearest neighbors, but their votes are uninformative.
        reduced, votes = ops.split(reducer(features), [first_vote_index], axis=1)
        inputs = ops.concatenate([reduced, votes * (1 - novelty)], axis=1)
    return keras.Model(features, [inputs, novelty], name="reducer_with_novelty")


def _with_inputs(examples: Examples, inputs: np.ndarray, rows: np.ndarray | slice = slice(None)) -> Examples:
    """Some of the examples, with other inputs for them."""
    targets, weights, groups = examples.targets[rows], examples.weights[rows], examples.groups[rows]
    return Examples(inputs, targets, weights, groups, Layout(inputs.shape[1]), True)


def _linear_head(
    examples: Examples, embedding: Embedding, settings: FeatureSettings, seed: int, progress: bool
) -> TrainedFeatures:
    """The last layer of Table S3: as it was trained with the backbone, or trained now on a frozen one."""
    inputs = keras.Input(examples.inputs.shape[1:], name="inputs")
    logits = layers.Dense(examples.targets.shape[1], kernel_initializer="zeros", name="logits")
    network, history = keras.Model(inputs, logits(layers.Identity(name="features")(inputs))), History()
    if embedding.last_layer.size:
        logits.set_weights([embedding.last_layer[:-1], embedding.last_layer[-1]])
    else:
        history = train_plainly(network, examples, settings, seed, "feature network", progress)
    return TrainedFeatures(FeatureModel(network, None, []), examples, history)


def _ensemble_head(
    examples: Examples, votes: np.ndarray, embedding: Embedding, settings: FeatureSettings, seed: int, progress: bool
) -> TrainedFeatures:
    """The temperature is fitted on sound images; what damage does to it, and what the votes add, the GAN learns."""
    is_unseen = embedding.is_unseen
    is_apart = is_unseen.any() and not is_unseen.all()
    trains = ~is_unseen if is_apart else slice(None)
    trained = train_features(_with_inputs(examples, examples.inputs[trains], trains), settings, seed, progress)
    assert trained.held_out is not None
    rows, network = np.flatnonzero(is_unseen) if is_apart else trained.held_out[0], trained.model.network
    inputs, is_sound = examples.inputs[rows], ~embedding.is_damaged[rows]
    sound = _with_inputs(examples, inputs[is_sound], rows[is_sound])
    if is_apart:
        network = _blended(network, _own_classifier(examples.inputs, embedding), sound)
    heads = all_heads(network, inputs)
    if not is_apart:
        heads = heads[trained.held_out[1].T, np.arange(len(rows))]
    inputs = np.hstack([inputs, votes[rows]])
    damage_and_votes = list(range(examples.layout.width - 1, inputs.shape[1]))
    model = FeatureModel(network, _pooling(heads[:, is_sound], sound), damage_and_votes)
    features = model.pooled(tf.constant(heads), tf.constant(inputs)).features.numpy()
    # Damage that passes for sound is far commoner in these rows than in users' images, and would blunt every answer.
    taught = is_sound | (examples.inputs[rows, -1] > LIKELY_DAMAGE)
    return TrainedFeatures(model, _with_inputs(examples, features[taught], rows[taught]), trained.history)


def _own_classifier(inputs: np.ndarray, embedding: Embedding) -> np.ndarray:
    """A trained backbone's last layer, restated for the ensemble's inputs."""
    logits = embedding.features @ embedding.last_layer[:-1] + embedding.last_layer[-1]
    return np.linalg.lstsq(np.column_stack([inputs, np.ones(len(inputs))]), logits, rcond=1e-5)[0]


def _blended(ensemble: keras.Model, classifier: np.ndarray, unseen: Examples) -> keras.Model:
    """The best mix on unseen sound images. The backbone's classifier had more images and no damaged ones."""
    own, heads = unseen.inputs @ classifier[:-1] + classifier[-1], all_heads(ensemble, unseen.inputs)
    classifier = classifier * _pooling(own[None], unseen).sharpness / _pooling(heads, unseen).sharpness

    def loss(network: keras.Model) -> float:
        heads = all_heads(network, unseen.inputs)
        logits = heads.mean(axis=0) * _pooling(heads, unseen).sharpness
        return float(unseen.weights @ cross_entropy(unseen.targets, logits).numpy())

    return min((with_backbones_answer(ensemble, classifier, share) for share in BACKBONE_SHARES), key=loss)


def _pooling(heads: np.ndarray, rows: Examples) -> ClassPooling:
    return calibration.fit_class_pooling(calibration.HeldOut(heads, rows.targets, rows.weights, rows.groups))
