"""Opens a saved model as the kind of object that made it."""

import os
import warnings
from pathlib import Path

from cganuc_tf.errors import VerdictWarning
from cganuc_tf.estimators import CGANClassifier, CGANRegressor
from cganuc_tf.forecaster import ReturnForecaster
from cganuc_tf.model_manifest import find_model_directory
from cganuc_tf.saving import load_predictor
from cganuc_tf.verdict_warnings import find_verdict_warnings


def load(path: str | os.PathLike[str]) -> CGANClassifier | CGANRegressor | ReturnForecaster:
    """Opens the folder that `save` wrote, a run's `--out`, or its `model/`.

    Warns:
        VerdictWarning: The model failed its verdict, or the latest run in its directory was rejected.

    Raises:
        UserError: There is no model there, it is damaged, or its format is newer than this release.
    """
    model_directory = find_model_directory(Path(path))
    predictor = load_predictor(model_directory)
    for message in find_verdict_warnings(model_directory):
        warnings.warn(message, VerdictWarning, stacklevel=2)
    if predictor.coding.kind == "prices":
        return ReturnForecaster.from_predictor(predictor)
    return (CGANRegressor if predictor.coding.classes is None else CGANClassifier).from_predictor(predictor)
