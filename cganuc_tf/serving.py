"""Exports a model as a SavedModel that runs with TensorFlow alone."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import keras
import tensorflow as tf

from cganuc_tf.coding.base import Raw
from cganuc_tf.coding.image_files import decode_files
from cganuc_tf.coding.images import ImageCoding
from cganuc_tf.coding.prices import PriceCoding
from cganuc_tf.folders import replacing_folder, write_json
from cganuc_tf.limits import MAX_DRAWS_PER_ROW
from cganuc_tf.peers import with_batch_as_peers
from cganuc_tf.predictor import Predictor
from cganuc_tf.saving import FORMAT_VERSION
from cganuc_tf.summaries import LEVELS

OTHER_FILES = ("saved_model.pb", "fingerprint.pb", "variables", "assets")


def export_predictor(predictor: Predictor, path: Path) -> None:
    """Writes `schema.json`, the signatures `serving_default` and `sample`, and those for image files or peers."""
    coding = predictor.coding

    def raw(inputs: Raw) -> Raw:
        return coding.embed(inputs["images"]) if isinstance(coding, ImageCoding) else inputs

    def serving_default(**inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        count = predictor.resolve_draw_count()
        sampled = predictor.sample(raw(inputs), tf.constant(count), tf.constant(0), is_shuffled=False)
        sampled["draws"] = tf.ensure_shape(sampled["draws"], (None, count, predictor.outputs))
        answers = predictor.summaries(keras.ops, sampled)
        if coding.classes is not None:
            answers["label"] = tf.gather(_labels(coding.classes), tf.argmax(answers["probabilities"], axis=1))
        return answers

    def sample(num_draws: tf.Tensor, seed: tf.Tensor, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        is_allowed = (num_draws >= 1) & (num_draws <= MAX_DRAWS_PER_ROW)
        with tf.control_dependencies([tf.Assert(is_allowed, [f"num_draws must be from 1 to {MAX_DRAWS_PER_ROW}"])]):
            return {"draws": predictor.sample(raw(inputs), tf.identity(num_draws), seed)["draws"]}

    specs, networks, signatures = coding.signature(), [predictor.features.network, predictor.generator], {}
    if isinstance(coding, ImageCoding):
        specs, size = {"images": tf.TensorSpec((None, None, None, 3), tf.uint8, "images")}, coding.size
        networks += coding.networks.values()
    signatures["serving_default"] = _traced(serving_default, **specs)
    if isinstance(coding, ImageCoding):
        # Calling the traced signature avoids tracing the networks again.
        signatures["serve_files"] = _traced(
            lambda files: signatures["serving_default"](images=decode_files(files, size, coding.bit_depth)),
            files=tf.TensorSpec([None], tf.string, "files"),
        )
    scalars = {name: tf.TensorSpec((), tf.int32, name) for name in ("num_draws", "seed")}
    if isinstance(coding, PriceCoding) and predictor.reads_peers:
        together = partial(with_batch_as_peers, coding)
        signatures["serve_market"] = _traced(lambda closes: serving_default(**together(closes)), **specs)
        signatures["sample_market"] = _traced(
            lambda num_draws, seed, closes: sample(num_draws, seed, **together(closes)), **scalars, **specs
        )
    signatures["sample"] = _traced(sample, **scalars, **specs)
    module = tf.Module()
    module.weights = [each.value for network in networks for each in network.variables]
    schema = {"format_version": FORMAT_VERSION, "kind": coding.kind, **coding.schema()}
    schema |= {"quantile_levels": LEVELS} if coding.classes is None else {"classes": coding.classes}
    with replacing_folder(path, "schema.json", OTHER_FILES) as folder:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(module, str(folder), signatures, options)
        write_json(folder / "schema.json", schema)


def _traced(function: Callable, /, **specs: tf.TensorSpec) -> tf.types.experimental.ConcreteFunction:
    return tf.function(function, autograph=False).get_concrete_function(**specs)


def _labels(classes: list) -> tf.Tensor:
    return tf.constant(classes, {bool: tf.bool, int: tf.int64, float: tf.float64, str: tf.string}[type(classes[0])])
