"""Trains an image network from scratch, on batches that stream from disk."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from cganuc_tf.coding.backbone import Backbone
from cganuc_tf.data.image_dataset import LabelledImages
from cganuc_tf.data.image_options import BackboneOptions
from cganuc_tf.errors import UserError
from cganuc_tf.evaluation.scores import accuracy, nll
from cganuc_tf.networks.compact import build_compact, whitening_weights
from cganuc_tf.networks.densenet import build_densenet
from cganuc_tf.networks.toom_cook import with_toom_cook
from cganuc_tf.recipes import FeatureSettings
from cganuc_tf.training.batches import Batches, Stretch, rise_and_fall
from cganuc_tf.training.course import Course
from cganuc_tf.training.folds import mean_and_error
from cganuc_tf.training.history import History
from cganuc_tf.training.loop import loop_on_copies
from cganuc_tf.training.losses import cross_entropy
from cganuc_tf.training.optimizers import FusedAdam
from cganuc_tf.training.supervised import Supervised

PIXELS_FOR_EACH_CALL = 2**21
CHECKS = 10
MOST_CHECKED_IMAGES = 1000
LABEL_SMOOTHING = 0.05

logger = logging.getLogger(__name__)


class ConvolutionMuon(FusedAdam):
    """Muon for convolutions, and Adam for the rest.

    Batch normalisation makes a kernel's length irrelevant, so it is held fixed and `muon_ratio` times the
    learning rate is the angle of each step.
    """

    def uses_muon(self, variable: keras.Variable) -> bool:
        return variable.ndim == 4

    def as_matrices(self, momentum: tf.Tensor) -> tf.Tensor:
        return tf.reshape(momentum, (1, -1, momentum.shape[-1]))

    def decayed(self, weights: tf.Tensor, step_size: tf.Tensor) -> tf.Tensor:
        return tf.math.l2_normalize(weights) * math.sqrt(weights.shape[-1])


@dataclass(frozen=True)
class Hardware:
    """How a step is computed: a Keras dtype policy, and whether XLA compiles it."""

    policy: str = "float32"
    uses_xla: bool = False

    @property
    def loss_scale(self) -> float:
        """Keeps float16 gradients from vanishing. Neither optimiser's step depends on it."""
        return 128.0 if self.policy == "mixed_float16" else 1.0


def find_hardware() -> Hardware:
    """Mixed precision and XLA on a GPU. On a CPU both are slower than neither."""
    if not (gpus := tf.config.list_physical_devices("GPU")):
        return Hardware()
    capability = tf.config.experimental.get_device_details(gpus[0]).get("compute_capability", (0, 0))
    return Hardware("mixed_bfloat16" if capability >= (8, 0) else "mixed_float16", uses_xla=True)


def train_from_scratch(
    name: str,
    data: LabelledImages,
    is_unseen: np.ndarray,
    options: BackboneOptions,
    settings: FeatureSettings,
    seed: int,
    progress: bool,
) -> tuple[Backbone, list[np.ndarray], History]:
    """Trains "compact" or "densenet" on the images that are not `is_unseen`.

    The paper's recipe is Adam at one rate on the images as they are. The calibrated one anneals Muon on shifted
    images, and on mirrored ones too unless that changes their class.

    Returns:
        The network up to its features, the weights of its last layer, and the curves.
    """
    is_paper, hardware = settings.recipe == "paper", find_hardware()
    rng, rows = np.random.default_rng([seed, 6]), np.flatnonzero(~is_unseen)
    checked = rng.permutation(np.flatnonzero(is_unseen))[:MOST_CHECKED_IMAGES]
    batch_size, steps = _schedule(len(rows), options, settings)
    dealer, rates = Batches(rows, batch_size, rng), np.ones(steps) if is_paper else rise_and_fall(steps)
    parts = np.split(rates, _call_starts(steps, batch_size * data.images.size**2))
    with _computing_in(hardware.policy):
        network = _build(name, data, seed)
    classifier, reach = Backbone(network), 0 if is_paper else max(1, data.images.size // 16)

    def load(stretches: Iterator[Stretch]) -> Iterator[Stretch]:
        for images, chosen, part in _stream(data, stretches):
            images = _augment(images, reach, course.memory["mirrors"], np.random.default_rng([seed, 9, course.step]))
            targets = np.eye(len(data.classes), dtype=np.float32)[data.indices[chosen]]
            columns = [tf.constant(each) for each in (images, targets, data.weights[chosen] * hardware.loss_scale)]
            yield Stretch(columns, np.arange(len(chosen)).reshape(len(part), -1), part)

    with loop_on_copies([network], partial(_learner, settings, hardware)) as loop:
        course = Course(name, loop, steps, progress)
        course.memory.setdefault("mirrors", bool(options.mirror))
        before, started = course.step, time.perf_counter()
        for call, losses in enumerate(course.run((Stretch((), dealer.take(len(each)), each) for each in parts), load)):
            if not math.isfinite(losses["loss"]):
                raise UserError(f"The backbone {name} diverged. Try another seed, or a lower feature_learning_rate.")
            course.history.record("train", course.step, {"loss": losses["loss"] / hardware.loss_scale})
            if call == 1:  # the first call also built the graph
                _announce(name, steps - before, batch_size, (time.perf_counter() - started) / (course.step - before))
            checks, earlier_checks = (step * CHECKS // steps for step in (course.step, before))
            if len(checked) and checks > earlier_checks:
                network.set_weights(loop.model.network.get_weights())
                course.history.record("validation", course.step, _scores(classifier, data, checked))
                if options.mirror is None and not is_paper and earlier_checks < 2 <= checks:
                    course.memory["mirrors"] = course.agreed(_mirror_keeps_classes(classifier, data, checked))
            before, started = course.step, time.perf_counter()
        served = _build(name, data, seed)  # in float32, whatever it was trained in
        served.set_weights(loop.model.network.get_weights())
    backbone = Backbone(_up_to_features(served, course.memory["mirrors"]))
    return backbone, served.get_layer("logits").get_weights(), course.history


def _schedule(rows: int, options: BackboneOptions, settings: FeatureSettings) -> tuple[int, int]:
    """The batch size and the steps. Small sets get more passes, since each is short."""
    if settings.recipe == "paper":
        assert settings.batch_size and settings.epochs
        batch_size, epochs = settings.batch_size, settings.epochs
    else:
        batch_size, epochs = 64 if rows < 20_000 else 256, int(np.clip(400_000 // rows, 10, 30))
    return batch_size, (options.backbone_epochs or epochs) * math.ceil(rows / batch_size)


def _build(name: str, data: LabelledImages, seed: int) -> keras.Model:
    size = data.images.size
    if name == "densenet":
        return build_densenet(size, len(data.classes), seed=seed)
    network = build_compact(size, len(data.classes), seed=seed)
    sample = np.random.default_rng(seed).permutation(len(data.images))[: max(2**19 // size**2, 8)]
    network.get_layer("whitening").set_weights(whitening_weights(data.images[sample].read()))
    return network


@contextmanager
def _computing_in(policy: str) -> Iterator[None]:
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(policy)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def _learner(settings: FeatureSettings, hardware: Hardware, network: keras.Model) -> Supervised:
    is_paper = settings.recipe == "paper"
    loss = partial(cross_entropy, smoothing=0.0 if is_paper else LABEL_SMOOTHING)
    optimizer = FusedAdam(settings.learning_rate) if is_paper else ConvolutionMuon(0.01, 0.85, 0.99, muon_ratio=4.0)
    learner = Supervised(network if hardware.uses_xla else with_toom_cook(network), loss, optimizer)
    if hardware.uses_xla and not tf.distribute.has_strategy():  # replicas cannot meet inside a compiled step
        learner.train_step = tf.function(learner.train_step, jit_compile=True, autograph=False)  # type: ignore[method-assign]
    return learner


def _call_starts(steps: int, pixels_of_a_step: int) -> list[int]:
    """Where each call of the loop but the first starts. The first two are short, to tell the time that it will take."""
    size = max(1, min(PIXELS_FOR_EACH_CALL // pixels_of_a_step, steps // CHECKS))
    return [start for start in (1, *range(3, steps, size)) if start < steps]


def _stream(data: LabelledImages, stretches: Iterator[Stretch]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The images, row numbers and rates of each stretch, read while the last one trains."""
    rows = tf.data.Dataset.from_generator(
        lambda: ((each.batches.ravel(), each.rates) for each in stretches),
        output_signature=(tf.TensorSpec([None], tf.int64), tf.TensorSpec([None])),
    )
    return rows.map(lambda chosen, rates: (data.images.load(chosen), chosen, rates)).prefetch(1).as_numpy_iterator()


def _augment(images: np.ndarray, reach: int, mirrors: bool, rng: np.random.Generator) -> np.ndarray:
    """Shifts each image by up to `reach` pixels, and perhaps mirrors half of them."""
    padded = np.pad(images, [(0, 0), (reach, reach), (reach, reach), (0, 0)], "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, images.shape[1:], axis=(1, 2, 3))
    shifted = windows[np.arange(len(images)), *rng.integers(2 * reach + 1, size=(2, len(images))), 0]
    if mirrors:
        shifted[::2] = shifted[::2, :, ::-1]
    return shifted


def _announce(name: str, steps: int, batch_size: int, seconds_of_a_step: float) -> None:
    minutes = steps * seconds_of_a_step / 60
    if minutes >= 1:
        logger.warning(
            "\n  Training %s will take about %s: %s steps at %.0f images a second.%s",
            name,
            f"{minutes / 60:,.0f} hours" if minutes > 120 else f"{minutes:.0f} minute(s)",
            f"{steps:,}",
            batch_size / seconds_of_a_step,
            " Ctrl-C stops it. A GPU, --backbone_epochs or --backbone pretrained is quicker." * (minutes > 120),
        )


def _probabilities(classifier: Backbone, batches: Any, count: int) -> np.ndarray:
    return tf.nn.softmax(classifier.features(batches, count)).numpy()


def _scores(classifier: Backbone, data: LabelledImages, rows: np.ndarray) -> dict[str, float]:
    probabilities = _probabilities(classifier, data.images[rows].batches(), len(rows))
    return {
        "accuracy": accuracy(probabilities, data.indices[rows]),
        "loss": nll(probabilities, data.indices[rows]).mean(),
    }


def _mirror_keeps_classes(classifier: Backbone, data: LabelledImages, rows: np.ndarray) -> bool:
    """Whether a network that has seen no mirrored image does as well on them. It will not on digits or arrows."""
    plain, mirrored = (
        _probabilities(classifier, (each[:, :, ::way] for each in data.images[rows].batches()), len(rows))
        for way in (1, -1)
    )
    losses = (plain - mirrored)[np.arange(len(rows)), data.indices[rows]]
    loss, error = mean_and_error(losses, np.ones(len(rows)), data.groups[rows])
    return loss < min(0.01 + 2 * error, 0.1)


def _up_to_features(network: keras.Model, mirrors: bool) -> keras.Model:
    """With `mirrors`, the mean of an image's features and its mirror image's."""
    features = keras.Model(network.input, network.get_layer("features").output, name=network.name)
    if not mirrors:
        return features
    pixels = keras.Input(network.input.shape[1:], name="pixels")
    both = layers.Average(name="both_ways")([features(pixels), features(ops.flip(pixels, axis=2))])
    return keras.Model(pixels, both, name=f"mirrored_{network.name}")
