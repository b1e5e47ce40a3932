"""Stage one for tables: fits the coding, the feature network, and the adjustment of its predictions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import tensorflow as tf
from scipy import special

from cganuc_tf.coding.table_fitting import TrainingTable, table_examples
from cganuc_tf.coding.tables import TableCoding, encode_targets
from cganuc_tf.conditioning import Condition
from cganuc_tf.data.table_checks import FEWEST_GROUPS
from cganuc_tf.data.table_structure import holds_contact_details
from cganuc_tf.examples import Examples, MoreRows
from cganuc_tf.pooling import NumberPooling
from cganuc_tf.recipes import FeatureSettings
from cganuc_tf.training.calibration import compute_residuals
from cganuc_tf.training.features import TrainedFeatures, train_features
from cganuc_tf.training.table_adjustment import fit_adjustment, fit_group_effects

VALIDATION_FRACTION = 0.2
MIN_DRIFT_ROW_COUNT = 15
MAX_DRIFT_ROW_COUNT = 4000
MAX_DRIFT_TRAINING_ROW_COUNT = 50_000
DRIFT_QUANTILE = 0.8
DRIFT_FACTORS = np.geomspace(1, 10, 30)
DRIFT_GROWTHS = np.r_[0, np.geomspace(1, 1000, 30)]
MIN_LOG_LIKELIHOOD_GAIN = 2.0


@dataclass(frozen=True)
class StreamedTraining:
    """Further training rows that stay on disk.

    Attributes:
        is_calibration: `[rows]`: which of the rows in memory are neither streamed nor related to a streamed row.
        open_rows: Returns the streamed rows, encoded with a fitted coding.
    """

    is_calibration: np.ndarray
    open_rows: Callable[[TableCoding], MoreRows]

    def select_examples(self, coding: TableCoding, examples: Examples) -> Examples:
        """Keeps only the calibration rows in memory, since only those may be held out."""
        return replace(
            examples,
            inputs=examples.inputs[self.is_calibration],
            targets=examples.targets[self.is_calibration],
            weights=examples.weights[self.is_calibration],
            groups=np.unique(examples.groups[self.is_calibration], return_inverse=True)[1],
            more=self.open_rows(coding),
        )


def train_table_features(
    table: TrainingTable, settings: FeatureSettings, seed: int, progress: bool, streamed: StreamedTraining | None = None
) -> tuple[TableCoding, TrainedFeatures]:
    """Trains the feature network of either recipe.

    On a table with a time column, the calibrated recipe also trains a second network without the latest rows. Its
    errors on those rows show how much less certain later rows are than rows of the training period.
    """
    coding, trained = _train(table, settings, seed, progress, streamed)
    if coding.adjustment and coding.trend and (drift := _measure_drift(table, coding, settings, seed, progress)):
        coding = replace(coding, adjustment=replace(coding.adjustment, drift=drift))
    return coding, trained


def _train(
    table: TrainingTable, settings: FeatureSettings, seed: int, progress: bool, streamed: StreamedTraining | None = None
) -> tuple[TableCoding, TrainedFeatures]:
    coding, examples = table_examples(table, seed, is_calibrated=settings.recipe != "paper")
    trained = train_features(
        streamed.select_examples(coding, examples) if streamed else examples, settings, seed, progress
    )
    if trained.held is None:
        return coding, trained
    adjustment = fit_adjustment(coding, trained.model, examples, seed)
    if table.group_column and not holds_contact_details(cells := table.features[table.group_column]):
        (column,) = (column for column in coding.columns if column.name == table.group_column)
        effects = fit_group_effects(column.input, column.values(cells), trained.model, examples, trained.held)
        adjustment = replace(adjustment, group_effects=effects)
    return replace(coding, adjustment=adjustment), trained


def _measure_drift(
    table: TrainingTable, final_coding: TableCoding, settings: FeatureSettings, seed: int, progress: bool
) -> list[list[float]] | None:
    """Returns `TableAdjustment.drift`, or None if the rows are too few to measure it."""
    (column,) = (column for column in final_coding.columns if column.name == table.time_column)
    times = column.values(table.features[column.name])
    ordered = np.sort(times[~np.isnan(times)])[-MAX_DRIFT_TRAINING_ROW_COUNT:]
    cutoff = ordered[int(len(ordered) * (1 - VALIDATION_FRACTION))]
    earlier, is_later = table.select_rows((times >= ordered[0]) & (times < cutoff)), times >= cutoff
    if table.are_classes:
        is_later &= table.targets.iloc[:, 0].isin(earlier.targets.iloc[:, 0]).to_numpy()
    has_groups = earlier.groups is None or len(set(earlier.groups)) >= FEWEST_GROUPS
    has_rows = min(len(earlier.features), is_later.sum()) >= MIN_DRIFT_ROW_COUNT
    if not (has_rows and has_groups and (earlier.targets.nunique() > 1).all()):
        return None
    coding, trained = _train(earlier, settings, seed, progress)
    assert coding.adjustment and trained.held and final_coding.trend
    is_later &= np.cumsum(is_later) % (1 + is_later.sum() // MAX_DRIFT_ROW_COUNT) == 0
    later = table.select_rows(is_later)
    raw = {name: tf.constant(values) for name, values in coding.raw_inputs(later.features).items()}
    condition, encoded = coding.condition(trained.model, raw)
    targets = encode_targets(later.targets, coding.supports, coding.classes)
    if not isinstance(trained.model.pooling, NumberPooling):
        return [[_fit_prior_weight(condition, targets, np.array(coding.adjustment.prior))]]
    own_scales = trained.model.condition(encoded.inputs, tf.zeros(1)).scale.numpy()
    if coding.adjustment.group_effects:
        own_scales *= coding.adjustment.group_effects.look_up(raw)[1].numpy()
    held_residuals = compute_residuals(trained.held, trained.model.pooling)
    arrays = targets - condition.location.numpy(), condition.scale.numpy(), own_scales, held_residuals
    distances = (times[is_later] - ordered[ordered < cutoff][-1]) / final_coding.trend.span
    return [_fit_drift(distances, *(array[:, output] for array in arrays)) for output in range(targets.shape[1])]


def _fit_drift(
    distances: np.ndarray, errors: np.ndarray, scales: np.ndarray, own_scales: np.ndarray, residuals: np.ndarray
) -> list[float]:
    """Returns the widening of `own_scales`, a part of `scales`, that makes later errors like `residuals`."""
    rows = np.isfinite(errors)
    sizes, quantile = np.abs(errors[rows]), np.nanquantile(np.abs(residuals), DRIFT_QUANTILE)
    standard_error = np.sqrt(DRIFT_QUANTILE * (1 - DRIFT_QUANTILE) / max(len(sizes), 1))
    if (
        len(sizes) < MIN_DRIFT_ROW_COUNT
        or np.mean(sizes <= quantile * scales[rows]) > DRIFT_QUANTILE - 2 * standard_error
    ):
        return [1.0, 0.0]

    def compute_pinball_loss(drift: tuple[float, float]) -> float:
        factor, growth = drift
        variances = scales**2 + (factor**2 - 1 + (growth * distances) ** 2) * own_scales**2
        excess = (sizes - quantile * np.sqrt(variances[rows])) / own_scales[rows]
        return float(np.maximum(DRIFT_QUANTILE * excess, (DRIFT_QUANTILE - 1) * excess).mean())

    return list(min(product(DRIFT_FACTORS.tolist(), DRIFT_GROWTHS.tolist()), key=compute_pinball_loss))


def _fit_prior_weight(condition: Condition, targets: np.ndarray, prior: np.ndarray) -> float:
    """Returns the weight of the prior that gives the later rows their highest likelihood."""
    probabilities = special.softmax(condition.features.numpy()[:, : len(prior)].astype(np.float64), axis=1)
    weights = np.linspace(0, 1, 21)[:, None]
    blended = (1 - weights) * (probabilities * targets).sum(axis=1) + weights * (targets @ prior)
    gains = np.log(blended + 1e-12).sum(axis=1) - np.log(blended[0] + 1e-12).sum()
    return float(weights[gains.argmax(), 0]) if gains.max() >= MIN_LOG_LIKELIHOOD_GAIN else 0.0
