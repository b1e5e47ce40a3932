"""What the forecaster and the estimators share: settings, training, saving and export."""

import os
import warnings
from pathlib import Path
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from cganuc_tf.coding.base import Coding
from cganuc_tf.data.image_options import image_recipe
from cganuc_tf.examples import Examples
from cganuc_tf.predictor import Predictor, train_predictor
from cganuc_tf.recipes import MAX_SEED, SETTINGS, Recipe, check_number, flat_settings, make_recipe
from cganuc_tf.saving import save_predictor
from cganuc_tf.serving import export_predictor
from cganuc_tf.training.features import train_features
from cganuc_tf.training.history import History


class BaseModel(BaseEstimator):
    """A trained `Predictor` behind scikit-learn's conventions."""

    kind: ClassVar[str]
    recipe: str
    settings: dict[str, Any] | None
    random_state: Any
    verbose: bool
    predictor_: Predictor

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a folder that `cganuc_tf.load` and `cganuc predict` open."""
        save_predictor(self._fitted(), Path(path))

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes a SavedModel that takes raw inputs and needs TensorFlow alone."""
        export_predictor(self._fitted(), Path(path))

    @classmethod
    def from_predictor(cls, predictor: Predictor) -> Self:
        """Wraps a trained model, with the settings that would train it again."""
        recipe, is_image = predictor.recipe.name, predictor.coding.kind == "image"
        defaults = flat_settings(image_recipe(recipe) if is_image else make_recipe(recipe, cls.kind))
        changed = {name: value for name, value in flat_settings(predictor.recipe).items() if value != defaults[name]}
        model = cls()
        own = {name: changed.pop(name) for name in model.get_params() if name in changed}
        model.set_params(recipe=recipe, random_state=predictor.seed, settings=changed or None, **own)
        return model._adopt(predictor)

    def _adopt(self, predictor: Predictor) -> Self:
        self.predictor_ = predictor
        return self

    def _fitted(self) -> Predictor:
        check_is_fitted(self, "predictor_")
        return self.predictor_

    def _recipe(self) -> Recipe:
        return make_recipe(self.recipe, self.kind, **self._changes())

    def _changes(self) -> dict[str, Any]:
        own = {name: value for name, value in self.get_params().items() if name in SETTINGS and value is not None}
        return (self.settings or {}) | own

    def _seed(self) -> int:
        if self.random_state is None or hasattr(self.random_state, "randint"):
            return int(check_random_state(self.random_state).randint(MAX_SEED))
        return check_number("random_state", self.random_state, 0, 2**32 - 1)

    def _train(self, coding: Coding, examples: Examples, recipe: Recipe, seed: int) -> Predictor:
        trained = train_features(examples, recipe.feature, seed, self.verbose)
        return self._noting(*train_predictor(coding, trained, recipe, seed, self.verbose))

    def _noting(self, predictor: Predictor, histories: dict[str, History]) -> Predictor:
        for history in histories.values():
            for note in history.notes:
                warnings.warn(note, ConvergenceWarning, stacklevel=4)
        self.curves_ = {stage: history.curves for stage, history in histories.items()}
        return predictor
