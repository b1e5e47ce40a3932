"""A table's columns as inputs, and its numbers or classes as targets."""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import tensorflow as tf

from cganuc_tf.coding.base import Encoded, Raw
from cganuc_tf.coding.categories import Categories, hash_text
from cganuc_tf.coding.columns import Column
from cganuc_tf.coding.familiarity import Familiarity
from cganuc_tf.coding.support import Support
from cganuc_tf.coding.table_adjustment import Novelty, TableAdjustment
from cganuc_tf.coding.trend import Trend
from cganuc_tf.conditioning import Condition, FeatureModel
from cganuc_tf.data.cells import listing
from cganuc_tf.errors import UserError
from cganuc_tf.examples import Layout

DAY = 86_400.0
YEAR = 365.2425 * DAY
DATE_PARTS = ("level", "season", "season", "weekday", "time_of_day")
SURPRISE = 0.3  # the strangeness of a value of a kind that training never showed


@dataclass(frozen=True)
class Numbers:
    """How the numbers of `expand_numbers` are standardised. Each list has an entry for each one kept.

    Attributes:
        kept: The positions of those that varied in training.
        centres: Medians, which also stand in for missing values.
        scales: Robust spreads.
        had_gaps: Whether it was missing often enough in training to learn from; if so the networks get a flag for it.
    """

    kept: list[int]
    centres: list[float]
    scales: list[float]
    had_gaps: list[bool]

    def standardise(self, expanded: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """float32 `[rows, kept]` values with outliers reined in, and where they were missing."""
        numbers = tf.gather(expanded, tf.constant(self.kept, tf.int32), axis=1)
        missing = tf.math.is_nan(numbers)
        scores = tf.where(missing, np.float64(0), (numbers - np.array(self.centres)) / np.array(self.scales))
        return 3 * tf.asinh(tf.cast(tf.clip_by_value(scores, -1e4, 1e4), tf.float32) / 3), missing


def expand_numbers(columns: list[Column], date_ranges: dict[str, list[float]], raw: Raw) -> tf.Tensor:
    """float64 `[rows, numbers]`. A date gives its `DATE_PARTS`."""
    parts = []
    for column in columns:
        if column.kind == "text":
            continue
        values = level = raw[column.input]
        if column.input in date_ranges:  # the networks hold the last level, and the trend continues it
            level = tf.where(tf.math.is_nan(values), values, tf.clip_by_value(values, *date_ranges[column.input]))
        parts.append(level)
        if column.kind == "date":
            angle = values * (2 * math.pi / YEAR)
            parts += [tf.sin(angle), tf.cos(angle), (tf.floor(values / DAY) + 3) % 7, values % DAY]
    rows = tf.shape(raw[columns[0].input])[0]
    return tf.stack(parts, axis=1) if parts else tf.zeros((rows, 0), tf.float64)


def list_number_parts(columns: list[Column]) -> list[tuple[str, str]]:
    """Returns the input name and the part's name of each number of `expand_numbers`."""
    part_names = {"text": (), "date": DATE_PARTS}
    return [(column.input, part) for column in columns for part in part_names.get(column.kind, ["level"])]


@dataclass(frozen=True)
class TableCoding:
    """Everything about a table that was settled in training.

    Attributes:
        columns: The inputs.
        order: Their names in the order of the training table, for arrays.
        is_named: Whether the training table had column names of its own.
        date_ranges: The training range of each input that follows time. The networks see it clipped to that.
        numbers: How numbers are standardised.
        categories: How text is coded.
        familiarity: Where the training rows lie, if they have numbers.
        target_names: The columns predicted.
        is_flat: Whether the target was one column without an axis of its own.
        supports: Of each numeric target.
        classes: The labels of a class target.
        constants: The one training value of each numeric input that never varied; None if it was always missing.
        time_input: The input that orders the rows in time, if any.
        group_input: The input that labels groups of related rows, if any. The networks do not see it.
        trend: Of the targets over `time_input`.
        adjustment: None before format 5 and in the paper's recipe.
    """

    kind: ClassVar[str] = "table"
    columns: list[Column]
    order: list[str]
    is_named: bool
    date_ranges: dict[str, list[float]]
    numbers: Numbers
    categories: list[Categories]
    familiarity: Familiarity | None
    target_names: list[str]
    is_flat: bool
    supports: list[Support]
    classes: list[Any] | None
    constants: dict[str, float | None] = field(default_factory=dict)
    time_input: str | None = None
    group_input: str | None = None
    trend: Trend | None = None
    adjustment: TableAdjustment | None = None

    @property
    def resolution(self) -> list[float]:
        return [support.resolution for support in self.supports]

    @property
    def layout(self) -> Layout:
        one_hot = [len(each.keys) for each in self.categories if each.is_one_hot]
        coded = [len(each.keys) + 1 for each in self.categories if not each.is_one_hot]
        flags = sum(self.numbers.had_gaps) + sum(one_hot)
        is_empty = not (self.numbers.kept or flags or coded)
        return Layout(len(self.numbers.kept), flags + is_empty, len(coded), sum(coded))

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "columns": [Column(**each) for each in values["columns"]],
            "numbers": Numbers(**values["numbers"]),
            "categories": [Categories.from_json(each) for each in values["categories"]],
            "familiarity": values["familiarity"] and Familiarity(**values["familiarity"]),
            "supports": [Support(**each) for each in values["supports"]],
            "trend": values.get("trend") and Trend(**values["trend"]),
            "adjustment": values.get("adjustment") and TableAdjustment.from_json(values["adjustment"]),
        }
        return cls(**values | parts)

    def get_column_name(self, input_name: str | None) -> str | None:
        return next((column.name for column in self.columns if column.input == input_name), None)

    def signature(self) -> dict[str, tf.TensorSpec]:
        return {
            column.input: tf.TensorSpec([None], tf.string if column.kind == "text" else tf.float64, column.input)
            for column in self.columns
        }

    def schema(self) -> dict[str, Any]:
        inputs = [
            {
                "name": column.input,
                "column": column.name,
                "kind": column.kind,
                "dtype": "string" if column.kind == "text" else "float64",
                "missing": "" if column.kind == "text" else "NaN",
            }
            for column in self.columns
        ]
        return {"inputs": inputs, "outputs": self.target_names}

    def raw_inputs(self, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        """Picks the columns by name. Without the group column, every row is of a new group."""
        if (group_name := self.get_column_name(self.group_input)) is not None and group_name not in frame:
            frame = frame.assign(**{group_name: None})
        if missing := [column.name for column in self.columns if column.name not in frame]:
            raise UserError(f"The table lacks columns that the model was trained on: {listing(missing)}. Add them.")
        return {column.input: column.values(frame[column.name]) for column in self.columns}

    def encode(self, raw: Raw) -> Encoded:
        return self._encode_with_novelty(raw)[0]

    def condition(self, features: FeatureModel, raw: Raw) -> tuple[Condition, Encoded]:
        """Returns the generator's condition, and the rows with a positive `strangeness` where they are unfamiliar."""
        encoded, novelty = self._encode_with_novelty(raw)
        if self.adjustment is None:
            return features.condition(encoded.inputs, encoded.strangeness), encoded
        adjust = self.adjustment.adjust_numbers if self.classes is None else self.adjustment.adjust_classes
        condition = features.condition(encoded.inputs, tf.zeros_like(encoded.strangeness))
        is_unfamiliar = (encoded.strangeness[:, 0] > 0) | self.adjustment.find_unfamiliar_rows(self.trend, raw)
        encoded = encoded._replace(strangeness=tf.cast(is_unfamiliar, tf.float32)[:, None])
        return adjust(condition, novelty, self.trend, raw), encoded

    def _encode_with_novelty(self, raw: Raw) -> tuple[Encoded, Novelty]:
        numbers, missing = self.numbers.standardise(expand_numbers(self.columns, self.date_ranges, raw))
        had_gaps = np.array(self.numbers.had_gaps, bool)
        flags = [tf.cast(tf.gather(missing, np.flatnonzero(had_gaps), axis=1), tf.float32)]
        unknown, codes, first_code = [missing & ~had_gaps], [], 0
        for each in self.categories:
            code = each.compute_codes(raw[each.input])
            unknown.append((code == len(each.keys))[:, None] & (not each.had_others))
            if each.is_one_hot:
                flags.append(tf.one_hot(code, len(each.keys)))
            else:
                codes.append(tf.cast(code + first_code, tf.float32)[:, None])
                first_code += len(each.keys) + 1
        score, range_excess = tf.zeros((tf.shape(numbers)[0], 1)), numbers
        inputs = tf.concat([numbers, *flags, *codes], axis=1)
        if not inputs.shape[1]:  # nothing varied in training
            inputs, unknown = score, [score > 0]
        if self.constants:
            values = tf.stack([raw[name] for name in self.constants], axis=1)
            is_new = ~tf.math.is_nan(values) & (values != np.array(list(self.constants.values()), np.float64))
            score = SURPRISE * tf.cast(tf.reduce_any(is_new, axis=1, keepdims=True), tf.float32)
        if self.familiarity:
            score = tf.maximum(score, self.familiarity.strangeness(numbers))
            range_excess = self.familiarity.compute_range_excess(numbers, linear=True)
        novelty = Novelty(tf.concat(unknown, axis=1), range_excess, score)
        surprise = SURPRISE * tf.cast(tf.reduce_any(novelty.is_unknown, axis=1, keepdims=True), tf.float32)
        return Encoded(inputs, tf.maximum(score, surprise), self._identity(raw)), novelty

    def encode_targets(self, targets: pd.DataFrame, raw: dict[str, np.ndarray]) -> np.ndarray:
        """float32 `[rows, outputs]`: one-hot classes, or numbers in the networks' units less their trend."""
        encoded = encode_targets(targets, self.supports, self.classes)
        if self.trend and self.supports:
            encoded -= self.trend.compute_means(tf.constant(raw[self.trend.input])).numpy()
        return encoded

    def _identity(self, raw: Raw) -> tf.Tensor:
        """Built from raw values, since the last bit of a computed one can depend on its place in the batch."""
        text = [hash_text(raw[column.input]) for column in self.columns if column.kind == "text"]
        others = [raw[column.input] for column in self.columns if column.kind != "text"]
        parts = [tf.stack(text, axis=1)] if text else []
        if others:
            # In float32, so that a file's last printed digit does not matter; and one NaN and one zero.
            numbers = tf.cast(tf.stack(others, axis=1), tf.float32)
            numbers = tf.where(tf.math.is_nan(numbers), np.inf, tf.where(numbers == 0, 0.0, numbers))
            parts.append(tf.cast(tf.bitcast(numbers, tf.int32), tf.int64))
        return tf.concat(parts, axis=1)

    def decode(self, generated: tf.Tensor, raw: Raw) -> tf.Tensor:
        if self.classes is not None:
            return generated
        return tf.stack([each.decode(generated[..., index]) for index, each in enumerate(self.supports)], axis=-1)


def encode_targets(targets: pd.DataFrame, supports: list[Support], classes: list[Any] | None) -> np.ndarray:
    """float32 `[rows, outputs]`: numbers in the networks' units, or one-hot classes."""
    if classes is not None:
        indices, labels = pd.factorize(targets.iloc[:, 0])
        return np.eye(len(classes), dtype=np.float32)[[classes.index(label) for label in labels]][indices]
    values = targets.to_numpy(np.float64).T
    return np.stack([each.encode(column) for each, column in zip(supports, values, strict=True)], 1, dtype=np.float32)
