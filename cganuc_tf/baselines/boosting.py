"""Gradient boosting with conformal predictive distributions, and with calibrated class probabilities."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

from cganuc_tf.evaluation import scores

N_FOLDS = 5
MOST_ROWS_FOR_CROSS_FITTING = 20_000
MOST_NATIVE_CATEGORIES = 255  # scikit-learn's limit


def boosting_draws(
    train_features: pd.DataFrame,
    train_targets: np.ndarray,
    test_features: pd.DataFrame,
    n_draws: int,
    seed: int,
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """Adds held-out residuals, drawn at random, to a boosted prediction.

    Args:
        train_features: Columns of any type, with missing values.
        train_targets: `[training rows, outputs]`.
        test_features: The same columns.
        n_draws: Draws for each test row.
        seed: Settles the folds and the draws.
        groups: `[training rows]`; rows of one group are held out together.

    Returns:
        `[test rows, n_draws, outputs]`, in float64 only where float32 could not resolve the residuals.
    """
    rng = np.random.default_rng(seed)
    table = _Table(train_features, test_features)
    targets = np.asarray(train_targets, np.float64)
    # Early stopping has an absolute tolerance, so the targets need a known scale.
    centre, scale = targets.mean(axis=0), np.where(np.ptp(targets, axis=0) > 0, targets.std(axis=0), 1)
    targets = (targets - centre) / scale
    folds = _held_out_folds(len(targets), groups, rng)
    prediction = np.zeros((len(test_features), targets.shape[1]))
    errors = targets.copy()
    for held_out in folds:
        for output, target in enumerate(targets.T):
            model, held_inputs, test_inputs = table.fit(HistGradientBoostingRegressor, target, held_out, seed)
            errors[held_out, output] -= model.predict(held_inputs)
            prediction[:, output] += model.predict(test_inputs) / len(folds)
    residuals, prediction = errors[np.any(folds, axis=0)] * scale, prediction * scale + centre
    if np.all(residuals.std(axis=0) > 1e-4 * np.abs(prediction).max(axis=0)):
        residuals, prediction = residuals.astype(np.float32), prediction.astype(np.float32)
    # A draw takes all its outputs from one training row, which keeps their dependence.
    draws = rng.choice(residuals, (len(prediction), n_draws))
    draws += prediction[:, None]
    return draws


def boosting_probabilities(
    train_features: pd.DataFrame,
    train_class_indices: np.ndarray,
    test_features: pd.DataFrame,
    n_classes: int,
    seed: int,
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """Boosted class probabilities, with a temperature fitted on held-out rows.

    Args:
        train_features: Columns of any type, with missing values.
        train_class_indices: `[training rows]`. A class may be rare or absent.
        test_features: The same columns.
        n_classes: The number of classes.
        seed: Settles the folds.
        groups: `[training rows]`; rows of one group are held out together.

    Returns:
        `[test rows, n_classes]`.
    """
    table = _Table(train_features, test_features)
    labels = np.asarray(train_class_indices)
    folds = _held_out_folds(len(labels), groups, np.random.default_rng(seed))
    held = np.zeros((len(labels), n_classes))
    test = np.zeros((len(folds), len(test_features), n_classes))
    for fold, held_out in enumerate(folds):
        seen = np.unique(labels[~held_out])
        if len(seen) == 1:
            held[held_out, seen[0]] = test[fold, :, seen[0]] = 1
            continue
        model, held_inputs, test_inputs = table.fit(HistGradientBoostingClassifier, labels, held_out, seed)
        held[np.ix_(held_out, seen)] = model.predict_proba(held_inputs)
        test[fold][:, seen] = model.predict_proba(test_inputs)

    def tempered(probabilities: np.ndarray, temperature: float) -> np.ndarray:
        logits = np.log(np.maximum(probabilities, scores.SMALLEST_PROBABILITY)) / temperature
        # One imagined row, shared by all classes, keeps an unseen class possible.
        return (len(labels) * special.softmax(logits, axis=-1) + 1 / n_classes) / (len(labels) + 1)

    scored = np.any(folds, axis=0)
    best = optimize.minimize_scalar(
        lambda log_temperature: scores.nll(tempered(held[scored], np.exp(log_temperature)), labels[scored]).mean(),
        bounds=(-1.5, 3),
    )
    return tempered(test, np.exp(best.x)).mean(axis=0)


def _held_out_folds(n_rows: int, groups: np.ndarray | None, rng: np.random.Generator) -> list[np.ndarray]:
    """`[rows]` masks: every fold of a small table, and one tenth of a large one."""
    group = np.arange(n_rows)
    if groups is not None and pd.Series(groups).nunique(dropna=False) > 1:
        group = pd.factorize(pd.Series(groups), use_na_sentinel=False)[0]
    shuffled = rng.permutation(group.max() + 1)[group]
    if n_rows > MOST_ROWS_FOR_CROSS_FITTING:
        return [shuffled % 10 == 0]
    return [shuffled % N_FOLDS == fold for fold in range(min(N_FOLDS, int(group.max()) + 1))]


class _Table:
    """The training and test rows as one matrix of numbers, in which categories are codes."""

    def __init__(self, train: pd.DataFrame, test: pd.DataFrame) -> None:
        self.n_train = len(train)
        both = pd.concat([train, test[train.columns]], ignore_index=True)
        encoded = [part for _, column in both.items() for part in self._encode(column)]
        self.values = np.column_stack([values for values, _ in encoded])
        self.values[np.isinf(self.values)] = np.nan
        n_categories = np.array([count for _, count in encoded])
        self.is_many_valued = n_categories > MOST_NATIVE_CATEGORIES
        self.is_categorical = (n_categories > 0) & ~self.is_many_valued

    def _encode(self, column: pd.Series) -> list[tuple[np.ndarray, int]]:
        """Columns of numbers, each with its count of categories (0 for a quantity)."""
        if column.dtype.kind == "M":
            dates = column.dt
            quantities = [(column - column[: self.n_train].min()).dt.total_seconds()]
            quantities += [dates.day_of_year, dates.day_of_week, dates.hour]
        elif column.dtype.kind == "m":
            quantities = [column.dt.total_seconds()]
        elif column.dtype.kind in "biuf":
            quantities = [column]
        else:
            text = column.astype("string")
            known = pd.Index(text[: self.n_train].dropna().unique())
            codes = known.get_indexer(text)
            return [(np.where(codes < 0, np.nan, codes), len(known))]
        return [(quantity.to_numpy(np.float64, na_value=np.nan), 0) for quantity in quantities]

    def fit(
        self, booster: type, target: np.ndarray, held_out: np.ndarray, seed: int
    ) -> tuple[Any, np.ndarray, np.ndarray]:
        """Fits outside the `held_out` mask, which stops it early. Returns model, held-out and test inputs."""
        classifies = booster is HistGradientBoostingClassifier
        fitted, held = np.flatnonzero(~held_out), np.flatnonzero(held_out)
        # scikit-learn cannot bin a column that has no value at all.
        is_empty = np.isnan(self.values)[fitted].all(axis=0)
        inputs = np.where(is_empty, 0, self.values) if is_empty.any() else self.values
        is_categorical = self.is_categorical[~self.is_many_valued]
        if self.is_many_valued.any():
            inputs, codes = inputs[:, ~self.is_many_valued], inputs[:, self.is_many_valued]
            encoder = TargetEncoder(
                target_type="auto" if classifies else "continuous",
                cv=KFold(N_FOLDS, shuffle=True, random_state=seed),
            )
            cross_fitted = encoder.fit_transform(codes[fitted], target[fitted])
            target_means = encoder.transform(codes)
            target_means[fitted] = cross_fitted
            inputs = np.hstack([inputs, target_means])
        model = booster(
            max_iter=1000,
            min_samples_leaf=int(np.clip(len(fitted) // 50, 3, 20)),
            l2_regularization=1.0,
            categorical_features=np.pad(is_categorical, (0, inputs.shape[1] - len(is_categorical))),
            early_stopping=True,
            tol=1e-5,
            random_state=seed,
        )
        watched = held[np.isin(target[held], target[fitted])] if classifies else held
        watched = watched if len(watched) else fitted
        model.fit(inputs[fitted], target[fitted], X_val=inputs[watched], y_val=target[watched])
        return model, inputs[held], inputs[self.n_train :]
