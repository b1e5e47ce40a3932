"""Fits a table's coding, and encodes its training rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf

from cganuc_tf.coding.base import Raw
from cganuc_tf.coding.categories import fit_categories
from cganuc_tf.coding.columns import Column, find_columns
from cganuc_tf.coding.familiarity import fit_familiarity
from cganuc_tf.coding.support import fit_support
from cganuc_tf.coding.tables import YEAR, Numbers, TableCoding, encode_targets, expand_numbers, list_number_parts
from cganuc_tf.coding.trend import Trend
from cganuc_tf.coding.trend_fitting import fit_trend
from cganuc_tf.data.table_checks import FEWEST_GROUPS, check_training_table
from cganuc_tf.errors import UserError
from cganuc_tf.examples import Examples

SAMPLE_ROWS = 100_000
NUMBERS_FOR_EACH_CALL = 1_000_000
FEWEST_ROWS_FOR_EACH_CALL = 4096
MIN_MISSING_ROW_COUNT = 5  # fewer missing values teach the networks nothing
MIN_DATE_CORRELATION = 0.8  # with the time column, for a date that moves with it


@dataclass(frozen=True)
class TrainingTable:
    """The rows that a table model is trained on.

    Attributes:
        features: Columns of any type, with distinct text names.
        targets: Numeric columns, or one column of labels.
        are_classes: Which of the two.
        weights: Positive, for each row.
        groups: Rows to hold out together. Without them, duplicate rows are.
        time_column: The feature that orders the rows in time.
        group_column: The feature that labels the groups. The networks do not see it.
        is_named: See `TableCoding`.
        is_flat: See `TableCoding`.
    """

    features: pd.DataFrame
    targets: pd.DataFrame
    are_classes: bool
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    time_column: str | None = None
    group_column: str | None = None
    is_named: bool = True
    is_flat: bool = True

    def select_rows(self, mask: np.ndarray) -> Self:
        weights, groups = (None if values is None else values[mask] for values in (self.weights, self.groups))
        return replace(self, features=self.features[mask], targets=self.targets[mask], weights=weights, groups=groups)


def table_examples(table: TrainingTable, seed: int, is_calibrated: bool = True) -> tuple[TableCoding, Examples]:
    """Settles the coding on these rows, and encodes them.

    Args:
        table: The rows.
        seed: For the few things that are fitted on a sample.
        is_calibrated: False for the paper's recipe, which separates no trend and no point mass from the targets.
    """
    features, targets = table.features, table.targets
    check_training_table(features, targets, table.are_classes)
    rng, columns = np.random.default_rng([seed, 0]), find_columns(features)
    raw = {column.input: column.values(features[column.name]) for column in columns}
    input_names: dict[str | None, str] = {column.name: column.input for column in columns}
    time_input, group_input = input_names.get(table.time_column), input_names.get(table.group_column)
    classes: list[Any] | None = None
    supports = []
    if table.are_classes:
        classes = np.unique(pd.unique(targets.iloc[:, 0].to_numpy())).tolist()
    else:
        values = zip(targets.columns, targets.to_numpy(np.float64).T, strict=True)
        supports = [fit_support(name, column, is_calibrated) for name, column in values]
    plain_targets = encode_targets(targets, supports, classes)

    date_ranges = {name: _range(raw[name]) for name in _find_time_proxies(columns, raw, time_input)}
    parts = list_number_parts(columns)
    # In under a year, the season only restates the date, and says nothing of later dates.
    is_used = [
        name != group_input and (part != "season" or float(np.ptp(_range(raw[name]))) >= YEAR) for name, part in parts
    ]
    numbers = _fit_numbers(_in_chunks(partial(expand_numbers, columns, date_ranges), raw, len(columns)), is_used, rng)
    varied = {parts[index][0] for index in numbers.kept} | {group_input, time_input}
    constant_columns = [each for each in columns if each.kind in ("number", "boolean") and each.input not in varied]
    text_columns = [each for each in columns if each.kind == "text" and each.input != group_input]
    categories = [fit_categories(each, raw[each.input], plain_targets) for each in text_columns]
    coding = TableCoding(
        columns=columns,
        order=list(features.columns),
        is_named=table.is_named,
        date_ranges=date_ranges,
        numbers=numbers,
        categories=[each for each in categories if each.keys],
        familiarity=None,
        target_names=list(targets.columns),
        is_flat=table.is_flat and targets.shape[1] == 1,
        supports=supports,
        classes=classes,
        constants={each.input: _find_constant(raw[each.input]) for each in constant_columns},
        time_input=time_input,
        group_input=group_input,
    )
    inputs, layout = encode_inputs(coding, raw), coding.layout
    if layout.numbers:
        coding = replace(coding, familiarity=fit_familiarity(inputs[:, : layout.numbers], rng))
    if time_input and is_calibrated:
        coding = replace(coding, trend=_fit_trend(coding, raw[time_input], inputs, plain_targets[:, : len(supports)]))
    weights = np.ones(len(inputs)) if table.weights is None else table.weights / table.weights.mean()
    return coding, Examples(
        inputs,
        coding.encode_targets(targets, raw) if coding.trend else plain_targets,
        weights.astype(np.float32),
        _duplicate_groups(inputs, plain_targets) if table.groups is None else _given_groups(table.groups),
        layout,
        table.are_classes,
        point_mass_outputs=tuple(index for index, each in enumerate(supports) if each.point_mass is not None),
    )


def _find_time_proxies(columns: list[Column], raw: dict[str, np.ndarray], time_input: str | None) -> list[str]:
    """Returns the inputs that restate the time: itself, counters such as a year, and dates that move with it."""
    if time_input is None:
        return []
    rows = np.flatnonzero(~np.isnan(raw[time_input]))[:: 1 + len(raw[time_input]) // SAMPLE_ROWS]
    rows = rows[np.argsort(raw[time_input][rows], kind="stable")]
    proxies = []
    for column in columns:
        values = pd.Series(raw[column.input][rows]).dropna()
        if column.kind in ("number", "date") and values.nunique() > 1:
            is_tracking = column.kind == "date" and values.rank().corr(values.index.to_series()) > MIN_DATE_CORRELATION
            if is_tracking or values.is_monotonic_increasing or values.is_monotonic_decreasing:
                proxies.append(column.input)
    return proxies


def _fit_trend(coding: TableCoding, times: np.ndarray, inputs: np.ndarray, targets: np.ndarray) -> Trend | None:
    assert coding.time_input
    layout, parts = coding.layout, list_number_parts(coding.columns)
    kept_parts = (parts[index] for index in coding.numbers.kept)
    is_covariate = [name not in coding.date_ranges or part not in ("level", "season") for name, part in kept_parts]
    covariates = inputs[:, np.flatnonzero([*is_covariate, *[True] * layout.flags])]
    return fit_trend(coding.time_input, times, YEAR * ((coding.time_input, "season") in parts), covariates, targets)


def encode_inputs(coding: TableCoding, raw: dict[str, np.ndarray]) -> np.ndarray:
    """float32 `[rows, layout.width]`."""
    return _in_chunks(lambda some: coding.encode(some).inputs, raw, coding.layout.width)


def _in_chunks(compute: Callable[[Raw], tf.Tensor], raw: dict[str, np.ndarray], width: int) -> np.ndarray:
    """On all the rows at once, the steps between would take several times the result's memory."""
    rows, size = len(next(iter(raw.values()))), max(FEWEST_ROWS_FOR_EACH_CALL, NUMBERS_FOR_EACH_CALL // width)
    for start in range(0, rows, size):
        chunk = compute({name: tf.constant(values[start : start + size]) for name, values in raw.items()}).numpy()
        if not start:
            joined = np.empty((rows, chunk.shape[1]), chunk.dtype)
        joined[start : start + size] = chunk
    return joined


def _range(seconds: np.ndarray) -> list[float]:
    known = seconds[~np.isnan(seconds)]
    return [float(known.min()), float(known.max())] if len(known) else [0.0, 0.0]


def _find_constant(values: np.ndarray) -> float | None:
    known = values[~np.isnan(values)]
    return float(known[0]) if len(known) else None


def _fit_numbers(expanded: np.ndarray, is_used: list[bool], rng: np.random.Generator) -> Numbers:
    numbers = Numbers([], [], [], [])
    for position in np.flatnonzero(is_used).tolist():
        column = expanded[:, position]
        known = column[~np.isnan(column)]
        had_gaps = len(column) - len(known) >= min(MIN_MISSING_ROW_COUNT, len(column) / 5)
        if not len(known) or not (np.ptp(known) or had_gaps):
            continue
        sample = rng.choice(known, SAMPLE_ROWS) if len(known) > SAMPLE_ROWS else known
        low, centre, high = np.quantile(sample, [0.1, 0.5, 0.9])
        numbers.kept.append(position)
        numbers.centres.append(float(centre))
        # 2.56 makes this a normal's standard deviation. A column that is mostly one value has only its range.
        numbers.scales.append(float((high - low) / 2.56 or np.ptp(known) / 4 or 1.0))
        numbers.had_gaps.append(had_gaps)
    return numbers


def _duplicate_groups(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Copies of a row share a group, unless rows repeat so much that new ones will be repeats too."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(inputs, copy=False), index=False)
    whole_rows = pd.DataFrame(targets, copy=False).assign(inputs=hashes)
    groups = pd.factorize(pd.util.hash_pandas_object(whole_rows, index=False))[0]
    is_coarse = hashes.nunique() < 0.1 * len(inputs) or groups.max() + 1 < 4 * FEWEST_GROUPS
    return np.arange(len(inputs)) if is_coarse else groups


def _given_groups(groups: np.ndarray) -> np.ndarray:
    codes, names = pd.factorize(groups, use_na_sentinel=False)
    if len(names) < FEWEST_GROUPS:
        raise UserError(f"There are {len(names)} groups to train on, and {FEWEST_GROUPS} are needed to hold some out.")
    return codes
