"""The one graph from raw inputs to draws. The library, the command line and the SavedModel all run it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from cganuc_tf import summaries
from cganuc_tf.adaptation import widening
from cganuc_tf.coding.base import Coding, Raw
from cganuc_tf.coding.prices import PriceCoding
from cganuc_tf.coding.tables import TableCoding
from cganuc_tf.conditioning import FeatureModel
from cganuc_tf.distribution import PredictiveDistribution
from cganuc_tf.errors import UserError
from cganuc_tf.generating import generate
from cganuc_tf.limits import MAX_DRAWS_PER_ROW, MAX_KEPT_DRAWS, MIN_STRATIFIED_DRAWS
from cganuc_tf.recipes import MAX_SEED, Recipe, check_number
from cganuc_tf.training.adversarial import train_generator
from cganuc_tf.training.features import TrainedFeatures
from cganuc_tf.training.history import History

type Arrays = dict[str, np.ndarray]

NUMBERS_FOR_EACH_CALL = 2_000_000
ROWS_FOR_EACH_CALL = 8192


@dataclass(frozen=True, eq=False)
class Predictor:
    """A trained model.

    Attributes:
        coding: Between the user's data and the networks.
        features: The frozen feature network.
        generator: The GAN's generator.
        recipe: The settings that it was trained with.
        seed: The seed that it was trained with.
        conformal_scores: Sorted `[outputs][rows]` scores of rows that training never saw, if any were kept.
    """

    coding: Coding
    features: FeatureModel
    generator: keras.Model
    recipe: Recipe
    seed: int
    conformal_scores: list[list[float]] = field(default_factory=list)

    @property
    def outputs(self) -> int:
        return self.generator.outputs[0].shape[-1]

    @property
    def reads_peers(self) -> bool:
        """Whether the raw inputs hold `peers`: `[rows, 1]` logs of a factor on the scale."""
        return bool(self.recipe.peers and isinstance(self.coding, PriceCoding) and self.coding.peer_slopes)

    def sample(
        self, raw: Raw, count: tf.Tensor, seed: tf.Tensor, is_shuffled: tf.Tensor | bool = True
    ) -> dict[str, tf.Tensor]:
        """`draws` `[rows, count, outputs]`, `model_share` `[rows, outputs or 1]` and `unfamiliar` `[rows]`.

        Without `is_shuffled`, each row has the same draws, in an order that makes the rows dependent. That is faster.
        """
        if isinstance(self.coding, TableCoding):
            condition, encoded = self.coding.condition(self.features, raw)
        else:
            encoded = self.coding.encode(raw)
            condition = self.features.condition(encoded.inputs, encoded.strangeness)
        if isinstance(self.coding, PriceCoding) and self.recipe.adaptation:
            factor = widening(self.coding, self.features, raw, self.recipe.adaptation)
            condition = condition._replace(scale=condition.scale * factor)
        if self.reads_peers and "peers" in raw:
            condition = condition._replace(scale=condition.scale * tf.exp(raw["peers"]))
        generated = generate(self.generator, condition.features, encoded.identity, count, seed, is_shuffled)
        generated = self.features.convert_point_masses(generated, condition)
        generated = condition.location[:, None] + condition.scale[:, None] * generated
        is_unfamiliar = encoded.strangeness[:, 0] > 0
        if isinstance(self.coding, PriceCoding):
            is_unfamiliar = self.coding.find_recent_jumps(raw["closes"])
        return {
            "draws": self.coding.decode(tf.reshape(generated, (-1, count, self.outputs)), raw),
            "model_share": tf.clip_by_value(condition.model_share, 0, 1),
            "unfamiliar": is_unfamiliar,
        }

    def summaries(self, xp: Any, sampled: dict[str, Any]) -> dict[str, Any]:
        """What is reported for each row, from the result of `sample`, with the array module `xp`."""
        draws, share = sampled["draws"], sampled["model_share"]
        if self.coding.classes is not None:
            values = summaries.class_summaries(xp, draws)
            return values | {"model_share": share[:, 0], "unfamiliar": sampled["unfamiliar"]}
        values = summaries.number_summaries(xp, draws, self.coding.resolution)
        return values | {
            "model_share": share + xp.zeros((1, self.outputs), "float32"),
            "unfamiliar": sampled["unfamiliar"],
        }

    def reduce(
        self, raw: Arrays, count: int, seed: int, reducer: Callable[[Arrays], Arrays], is_shuffled: bool = False
    ) -> Arrays:
        """Samples a few rows at a time and joins what `reducer` keeps of each, so memory follows the result.

        Draws that will be combined across rows need `is_shuffled`.
        """
        joined: Arrays = {}

        def keep(rows: slice, sampled: Arrays) -> None:
            for name, values in reducer(sampled).items():
                if name not in joined:
                    joined[name] = np.empty((_rows(raw), *values.shape[1:]), values.dtype)
                joined[name][rows] = values

        chunks = self._chunks(raw, count, seed, is_shuffled)
        waiting = next(chunks)
        with ThreadPoolExecutor(1) as helper:  # NumPy reduces one chunk while TensorFlow samples the next
            while waiting[0].stop < _rows(raw):
                kept, waiting = helper.submit(keep, *waiting), next(chunks)
                kept.result()
        keep(*waiting)
        return joined

    def resolve_draw_count(self, n_draws: int | None = None, minimum: int = MIN_STRATIFIED_DRAWS) -> int:
        """Returns `n_draws`, or else the recipe's count, raised to the `minimum` that a statistic needs."""
        count = check_number("n_draws", self.recipe.draws if n_draws is None else n_draws, 1, MAX_DRAWS_PER_ROW)
        return max(count, minimum)

    def summarise(self, raw: Arrays, seed: int = 0, n_draws: int | None = None) -> Arrays:
        """The summaries of any number of rows."""
        return self.reduce(raw, self.resolve_draw_count(n_draws), seed, lambda sampled: self.summaries(np, sampled))

    def draw(self, raw: Arrays, count: int | None, seed: int) -> Arrays:
        """The result of `sample` for all the rows. Without a count, the recipe's."""
        count = self.resolve_draw_count(count, minimum=1)
        if (numbers := _rows(raw) * count * self.outputs) > MAX_KEPT_DRAWS:
            raise UserError(
                f"That asks for {numbers:,} numbers at once; the limit is {MAX_KEPT_DRAWS:,}. "
                "Ask for fewer rows or draws, or for summaries alone."
            )
        return self.reduce(raw, count, seed, lambda sampled: sampled, is_shuffled=True)

    def distribution(self, raw: Arrays, count: int | None, seed: int, flat: bool = False) -> PredictiveDistribution:
        """The draws of a numeric model. `flat` drops the axis of its one output."""
        sampled = self.draw(raw, count, seed)
        draws, share = sampled["draws"], sampled["model_share"]
        if flat:
            draws, share = draws[..., 0], share[:, 0]
        return PredictiveDistribution(draws, self.coding.resolution, share, sampled["unfamiliar"])

    def feature_probabilities(self, raw: Arrays) -> np.ndarray:
        """`[rows, classes]` from the feature network alone: its softmax, temperature-scaled if it is an ensemble."""
        probabilities = []
        for start in range(0, _rows(raw), ROWS_FOR_EACH_CALL):
            rows = _tensors(raw, slice(start, start + ROWS_FOR_EACH_CALL))
            heads, pooling = self.features.heads(self.coding.encode(rows).inputs), self.features.pooling
            probabilities.append(tf.nn.softmax(pooling.pool(heads)[0] if pooling else heads))
        return np.concatenate(probabilities)

    def _chunks(self, raw: Arrays, count: int, seed: int, is_shuffled: bool) -> Iterator[tuple[slice, Arrays]]:
        seed = check_number("seed", seed, 0, MAX_SEED)
        if not _rows(raw):
            raise UserError("There are no rows to predict (0 samples).")
        size = int(np.clip(NUMBERS_FOR_EACH_CALL // (count * self.outputs), 1, ROWS_FOR_EACH_CALL))
        for start in range(0, _rows(raw), size):
            rows = slice(start, start + size)
            sampled = self._graph(_tensors(raw, rows), *map(tf.constant, (count, seed, is_shuffled)))
            yield rows, {name: values.numpy() for name, values in sampled.items()}

    @cached_property
    def _graph(self) -> Callable[..., dict[str, tf.Tensor]]:
        scalar = tf.TensorSpec((), tf.int32)
        signature = self.coding.signature() | ({"peers": tf.TensorSpec((None, 1))} if self.reads_peers else {})
        # A copy, so that the graph does not hold its owner in a cycle.
        sample = tf.function(replace(self).sample, autograph=False)
        # Traced outright: TensorFlow takes one trace for each of many models to be a fault, and logs the model.
        return sample.get_concrete_function(signature, scalar, scalar, tf.TensorSpec((), tf.bool))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_graph"}


def _rows(raw: Arrays) -> int:
    return len(next(iter(raw.values())))


def _tensors(raw: Arrays, rows: slice) -> Raw:
    return {name: tf.constant(values[rows]) for name, values in raw.items()}


def train_predictor(
    coding: Coding, trained: TrainedFeatures, recipe: Recipe, seed: int, progress: bool
) -> tuple[Predictor, dict[str, History]]:
    """Trains the GAN on a trained feature network, and joins the two."""
    generator, history = train_generator(trained.gan_examples, recipe.gan, seed, progress)
    return Predictor(coding, trained.model, generator, recipe, seed), {
        "features": trained.history,
        "gan": history,
    }
