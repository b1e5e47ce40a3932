"""scikit-learn estimators for tables and images."""

import os
from collections.abc import Callable
from dataclasses import fields
from itertools import compress
from typing import Any, Self

import keras
import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from cganuc_tf.answers import class_columns, table_answers
from cganuc_tf.base_model import BaseModel
from cganuc_tf.coding.images import ImageCoding
from cganuc_tf.coding.table_fitting import TrainingTable
from cganuc_tf.coding.tables import TableCoding
from cganuc_tf.conformal import conformal_interval, conformal_set, conformalize
from cganuc_tf.data.frames import as_column, as_frame, as_targets, as_weights
from cganuc_tf.data.image_options import BackboneOptions, image_recipe
from cganuc_tf.data.image_sources import ImageSource, are_images, image_records
from cganuc_tf.data.table_checks import check_targets
from cganuc_tf.data.table_structure import AUTOMATIC, find_structure, label_groups
from cganuc_tf.distribution import PredictiveDistribution, central_levels, check_level
from cganuc_tf.errors import UserError
from cganuc_tf.evaluation.scores import crps
from cganuc_tf.limits import MAX_DRAWS_PER_ROW
from cganuc_tf.predictor import Arrays, Predictor, train_predictor
from cganuc_tf.recipes import check_number
from cganuc_tf.summaries import count_required_draws, quantiles
from cganuc_tf.training.folds import some_groups
from cganuc_tf.training.images import train_on_images
from cganuc_tf.training.tables import train_table_features

INTERVAL_TAIL_DRAW_COUNT = 5  # beyond each end of an interval


class _TableModel(BaseModel):
    """Fits on arrays or DataFrames as they come: text, categories, booleans, dates and missing values.

    Args:
        recipe: "calibrated" or "paper".
        feature_members: Members of the feature network. None, here and below, keeps the recipe's value.
        feature_width: Units in each of its layers.
        feature_epochs: Its passes over the rows, at most.
        gan_epochs: The GAN's passes over the rows.
        draws: Draws behind each prediction, unless a method is given `n_draws`. Summaries use at least 100.
        settings: Any other changes to the recipe, such as `{"gan_depth": 5}`.
        conformal_share: The share of rows kept from training, for answers with a guarantee.
        time_column: The column that orders the rows in time; "auto" detects it, and None uses none. The fitted
            `time_column_` names the one that was used.
        group_column: The same for a column that labels subjects with several rows, such as patients.
        random_state: The seed of training. None draws one.
        verbose: Whether to show progress bars.
    """

    kind = "table"

    def __init__(
        self,
        *,
        recipe: str = "calibrated",
        feature_members: int | None = None,
        feature_width: int | None = None,
        feature_epochs: int | None = None,
        gan_epochs: int | None = None,
        draws: int | None = None,
        settings: dict[str, Any] | None = None,
        conformal_share: float = 0.0,
        time_column: str | None = AUTOMATIC,
        group_column: str | None = AUTOMATIC,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.recipe = recipe
        self.feature_members = feature_members
        self.feature_width = feature_width
        self.feature_epochs = feature_epochs
        self.gan_epochs = gan_epochs
        self.draws = draws
        self.settings = settings
        self.conformal_share = conformal_share
        self.time_column = time_column
        self.group_column = group_column
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Trains.

        Args:
            X: `[rows, columns]`; or for the classifier, images.
            y: `[rows]` labels or numbers, or `[rows, outputs]` numbers.
            sample_weight: `[rows]`. Rows of weight 0 are left out.
            groups: `[rows]`. Rows of one group, such as one patient's, are held out together, so that the
                uncertainty is that of a new group.
        """
        recipe, seed = self._recipe(), self._seed()
        features, is_named = as_frame(X)
        targets, is_flat = self._targets(y, len(features))
        group_column = None if groups is not None and self.group_column == AUTOMATIC else self.group_column
        # Nothing says that the whole numbers of an array are labels.
        candidates = [name for name in features if is_named or features[name].dtype.kind not in "iuf"]
        structure = find_structure(features, candidates, self.time_column, group_column)
        if structure.group_column:
            if groups is not None:
                raise UserError("Give either groups or group_column, not both.")
            groups = label_groups(features[structure.group_column])
        weights, groups, trains, is_kept = self._roles(targets, sample_weight, groups, seed)
        table = TrainingTable(
            features,
            targets,
            is_classifier(self),
            weights,
            groups,
            structure.time_column,
            structure.group_column,
            is_named,
            is_flat,
        )
        coding, trained = train_table_features(table.select_rows(trains), recipe.feature, seed, self.verbose)
        predictor = self._noting(*train_predictor(coding, trained, recipe, seed, self.verbose))
        if self.conformal_share:
            predictor = conformalize(predictor, coding.raw_inputs(features[is_kept]), targets[is_kept].to_numpy())
        return self._adopt(predictor)

    def predict_frame(
        self, X: Any, n_draws: int | None = None, *, conformal: float | None = None, seed: int = 0
    ) -> pd.DataFrame:
        """Every summary of each row, as `cganuc predict` gives them. Memory does not grow with the draws."""
        return table_answers(self._fitted(), self._frame(X), seed, conformal, n_draws)

    def _roles(
        self, targets: pd.DataFrame, sample_weight: Any, groups: Any, seed: int
    ) -> tuple[np.ndarray, np.ndarray | None, np.ndarray, np.ndarray]:
        """Each row's weight and group, whether it trains, and whether it is kept for conformal answers."""
        share = check_number("conformal_share", self.conformal_share, 0, 0.9, whole=False)
        rows = len(targets)
        weights = as_weights(sample_weight, rows)
        groups = None if groups is None else as_column("groups", groups, rows)
        trains, is_kept = weights > 0, np.zeros(rows, bool)
        if share:
            units = np.arange(rows) if groups is None else pd.factorize(groups)[0]
            is_kept = some_groups(units, share, np.random.default_rng([seed, 3])) & trains
            if is_classifier(self):  # a class that training never saw could be in no set
                labels = targets.iloc[:, 0]
                is_lost = is_kept & ~labels.isin(labels[trains & ~is_kept]).to_numpy()
                is_kept &= ~np.isin(units, units[is_lost][~labels[is_lost].duplicated()])
        return weights, groups, trains & ~is_kept, is_kept

    def _targets(self, y: Any, rows: int) -> tuple[pd.DataFrame, bool]:
        targets, is_flat = as_targets(y, rows)
        check_targets(targets, is_classifier(self))
        return targets, is_flat

    @property
    def _coding(self) -> TableCoding:
        coding = self._fitted().coding
        assert isinstance(coding, TableCoding)
        return coding

    def _frame(self, X: Any) -> pd.DataFrame:
        """Columns are matched by name if both tables have names, and else by position."""
        coding = self._coding
        frame, is_named = as_frame(X, coding)
        if is_named and coding.is_named:
            return frame
        if frame.shape[1] != len(coding.order):
            raise UserError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting {len(coding.order)} "
                "features as input."
            )
        return frame.set_axis(coding.order, axis=1)

    def _raw(self, X: Any) -> Arrays:
        return self._coding.raw_inputs(self._frame(X))

    def _statistic(self, X: Any, draw_count: int, statistic: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """One statistic of each row's draws, which costs less than all the summaries."""
        return self._fitted().reduce(self._raw(X), draw_count, 0, lambda sampled: {"": statistic(sampled["draws"])})[""]

    def _mean(self, X: Any, n_draws: int | None) -> np.ndarray:
        return self._statistic(X, self._fitted().resolve_draw_count(n_draws), lambda draws: draws.mean(axis=1))

    def _adopt(self, predictor: Predictor) -> Self:
        super()._adopt(predictor)
        for name in ("n_features_in_", "feature_names_in_", "time_column_", "group_column_"):
            self.__dict__.pop(name, None)
        if isinstance(coding := predictor.coding, TableCoding):
            self.n_features_in_ = len(coding.order)
            self.time_column_ = coding.get_column_name(coding.time_input)
            self.group_column_ = coding.get_column_name(coding.group_input)
            if coding.is_named:
                self.feature_names_in_ = np.array(coding.order, object)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class CGANRegressor(RegressorMixin, _TableModel):
    """Gives each row a whole predictive distribution of one number, or of several jointly."""

    __doc__ = f"{__doc__}\n\n    {_TableModel.__doc__}"

    def predict_distribution(self, X: Any, n_draws: int | None = None, *, seed: int = 0) -> PredictiveDistribution:
        """Draws for each row. They depend on the model, the row and the seed, not on the other rows."""
        return self._fitted().distribution(self._raw(X), n_draws, seed, self._coding.is_flat)

    def predict(self, X: Any, n_draws: int | None = None) -> np.ndarray:
        """The mean of each row's draws."""
        return self._shaped(self._mean(X, n_draws))

    def predict_uncertainty(self, X: Any, *, n_draws: int | None = None) -> np.ndarray:
        """The entropy of each row's draws, in nats."""
        return self._shaped(self._fitted().summarise(self._raw(X), n_draws=n_draws)["uncertainty"])

    def predict_interval(
        self, X: Any, level: float = 0.9, *, conformal: bool = False, n_draws: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the central interval; with `conformal`, of one that is guaranteed to cover `level`.

        A level near 1 gets as many draws as it needs, up to the limit for one row.
        """
        predictor = self._fitted()
        if conformal:
            lower, upper = conformal_interval(predictor, predictor.summarise(self._raw(X), n_draws=n_draws), level)
            return self._shaped(lower), self._shaped(upper)
        levels = central_levels(level)
        required_count = min(count_required_draws(levels[0], INTERVAL_TAIL_DRAW_COUNT), MAX_DRAWS_PER_ROW)
        count = max(predictor.resolve_draw_count(n_draws), required_count)
        ends = self._shaped(self._statistic(X, count, lambda draws: quantiles(np, np.sort(draws, axis=1), levels)))
        return ends[:, 0], ends[:, 1]

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        return values[..., 0] if self._coding.is_flat else values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class CGANClassifier(ClassifierMixin, _TableModel):
    """Gives each row class probabilities, and an uncertainty that ranks its likely errors first.

    It takes images too: an array `[rows, height, width]` or `[rows, height, width, channels]`, or a list of
    arrays, Pillow images or file paths. `backbone` is then "pretrained", "compact", "densenet", a keras-hub
    preset, a `.keras` file or a Keras model, and `settings` may hold `image_size`, `backbone_epochs`,
    `unseen_share` and `mirror`.
    """

    __doc__ = f"{__doc__}\n    {_TableModel.__doc__}"

    def __init__(
        self,
        *,
        recipe: str = "calibrated",
        backbone: str | os.PathLike[str] | keras.Model | None = None,
        feature_members: int | None = None,
        feature_width: int | None = None,
        feature_epochs: int | None = None,
        gan_epochs: int | None = None,
        draws: int | None = None,
        settings: dict[str, Any] | None = None,
        conformal_share: float = 0.0,
        time_column: str | None = AUTOMATIC,
        group_column: str | None = AUTOMATIC,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.backbone = backbone
        super().__init__(
            recipe=recipe,
            feature_members=feature_members,
            feature_width=feature_width,
            feature_epochs=feature_epochs,
            gan_epochs=gan_epochs,
            draws=draws,
            settings=settings,
            conformal_share=conformal_share,
            time_column=time_column,
            group_column=group_column,
            random_state=random_state,
            verbose=verbose,
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Trains on a table or on images. The other arguments are those of `CGANRegressor.fit`."""
        if self.backbone is None and not are_images(X):
            return super().fit(X, y, sample_weight, groups)
        changes, seed, records = self._changes(), self._seed(), image_records(X)
        chosen = {each.name: changes.pop(each.name) for each in fields(BackboneOptions) if each.name in changes}
        own = self.backbone if isinstance(self.backbone, keras.Model) else None
        if own is None and self.backbone is not None:
            chosen["backbone"] = str(self.backbone)
        targets = self._targets(y, len(records))[0]
        labels = targets.to_numpy()
        weights, groups, trains, is_kept = self._roles(targets, sample_weight, groups, seed)

        def source(rows: np.ndarray) -> ImageSource:
            return ImageSource("X", list(compress(records, rows)), is_strict=True)

        predictor, histories = train_on_images(
            source(trains),
            labels[trains, 0],
            weights=weights[trains],
            groups=None if groups is None else groups[trains],
            options=BackboneOptions(**chosen),
            own=own,
            recipe=image_recipe(self.recipe, **changes),
            seed=seed,
            progress=self.verbose,
        )
        if self.conformal_share:
            assert isinstance(predictor.coding, ImageCoding)
            predictor = conformalize(predictor, predictor.coding.raw_inputs(source(is_kept))[1], labels[is_kept])
        return self._adopt(self._noting(predictor, histories))

    @classmethod
    def from_predictor(cls, predictor: Predictor) -> Self:
        model, coding = super().from_predictor(predictor), predictor.coding
        return model.set_params(backbone=coding.backbone_name) if isinstance(coding, ImageCoding) else model

    def predict_frame(
        self, X: Any, n_draws: int | None = None, *, conformal: float | None = None, seed: int = 0
    ) -> pd.DataFrame:
        """Every summary of each row or image, as `cganuc predict` gives them."""
        predictor = self._fitted()
        if not isinstance(predictor.coding, ImageCoding):
            return super().predict_frame(X, n_draws, conformal=conformal, seed=seed)
        return pd.DataFrame(class_columns(predictor, predictor.summarise(self._raw(X), seed, n_draws), conformal))

    def predict_proba(self, X: Any, n_draws: int | None = None) -> np.ndarray:
        """`[rows, classes]` in the order of `classes_`: the mean of each row's draws."""
        probabilities = self._mean(X, n_draws).astype(np.float64)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any, n_draws: int | None = None) -> np.ndarray:
        """The likeliest label of each row."""
        likeliest = self.predict_proba(X, n_draws).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_uncertainty(self, X: Any, measure: str = "entropy", *, n_draws: int | None = None) -> np.ndarray:
        """`[rows]`, higher where less certain: the probabilities' "entropy", or the paper's "relative_entropy"."""
        if measure not in ("entropy", "relative_entropy"):
            raise UserError(f"measure must be 'entropy' or 'relative_entropy'; got {measure!r}.")
        summaries = self._fitted().summarise(self._raw(X), n_draws=n_draws)
        return summaries["uncertainty" if measure == "entropy" else measure]

    def predict_draws(self, X: Any, n_draws: int | None = None, *, seed: int = 0) -> np.ndarray:
        """`[rows, draws, classes]` probabilities."""
        return self._fitted().draw(self._raw(X), n_draws, seed)["draws"]

    def predict_set(
        self, X: Any, level: float = 0.9, *, conformal: bool = False, n_draws: int | None = None
    ) -> np.ndarray:
        """`[rows, classes]` booleans: the fewest classes whose probabilities reach `level`.

        With `conformal`, sets that are guaranteed to hold the true class that often.
        """
        probabilities = self._mean(X, n_draws)
        if conformal:
            return conformal_set(self._fitted(), probabilities, level)
        check_level(level)
        falling = -np.sort(-probabilities, axis=1)
        last = np.minimum((falling.cumsum(axis=1) < level).sum(axis=1), falling.shape[1] - 1)
        return probabilities >= np.take_along_axis(falling, last[:, None], axis=1)

    def _targets(self, y: Any, rows: int) -> tuple[pd.DataFrame, bool]:
        targets, is_flat = super()._targets(y, rows)
        labels = column_or_1d(targets.iloc[:, 0].to_numpy() if is_flat else targets.to_numpy(), warn=True)
        check_classification_targets(np.array(labels.tolist()))
        return targets, True

    def _raw(self, X: Any) -> Arrays:
        if isinstance(coding := self._fitted().coding, ImageCoding):
            return coding.raw_inputs(ImageSource("X", image_records(X), is_strict=True))[1]
        return super()._raw(X)

    def _adopt(self, predictor: Predictor) -> Self:
        self.classes_ = np.array(predictor.coding.classes)
        return super()._adopt(predictor)


def crps_scorer(estimator: Any, X: Any, y: Any) -> float:
    """Minus the mean CRPS of a `CGANRegressor`, or of a Pipeline that ends in one. Pass it as `scoring`."""
    while isinstance(estimator, Pipeline):
        X, estimator = estimator[:-1].transform(X) if len(estimator) > 1 else X, estimator[-1]
    draws = np.atleast_3d(estimator.predict_distribution(X).draws)
    outcomes = np.asarray(y, np.float64).reshape(len(draws), -1)
    return -float(
        np.mean([crps(draws[..., output], column, is_stratified=True) for output, column in enumerate(outcomes.T)])
    )
