"""Detects files of different models in a directory of formats 1 to 4, which have no checksums."""

import json
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

from cganuc_tf.coding.images import ImageCoding
from cganuc_tf.coding.tables import TableCoding
from cganuc_tf.predictor import Predictor

MAX_SAVE_DURATION = timedelta(minutes=5)  # One call writes all the networks, normally within seconds.


def check_consistency(predictor: Predictor, directory: Path) -> None:
    """Raises a ValueError if the shapes, the recipe or the save times show that two files do not belong together."""
    coding, features, output_count = predictor.coding, predictor.features, predictor.outputs
    network_shape, is_numeric = features.network.inputs[0].shape, coding.classes is None
    is_ensemble = features.pooling is not None
    checks = {
        "features.json and generator.keras": output_count == len(coding.classes or coding.resolution),
        "features.json and features.keras": len(network_shape) == 2 + is_ensemble,
        "features.json and model.json": is_ensemble == (predictor.recipe.name != "paper"),
        "model.json and generator.keras": len(predictor.conformal_scores) in (0, output_count if is_numeric else 1),
    }
    if is_ensemble:
        head_count = output_count * (2 if is_numeric else 1)
        pooled_count = head_count if is_numeric else head_count + 1
        feature_count = pooled_count + len(features.shape_columns)
        checks["features.keras and generator.keras"] = features.network.outputs[0].shape[-1] == head_count
        checks["features.json and generator.keras"] &= predictor.generator.inputs[1].shape[-1] == feature_count
    if isinstance(coding, TableCoding):
        checks["features.json and features.keras"] &= network_shape[-1] == coding.layout.width
    names = ["features", "generator"]
    if isinstance(coding, ImageCoding):
        names += coding.networks
        reader = coding.reducer or features.network
        embedding_size = coding.backbone.network.outputs[0].shape[-1]
        checks["backbone.keras and the other networks"] = reader.inputs[0].shape[-1] == embedding_size
    save_times = {f"{name}.keras": _read_save_time(directory / f"{name}.keras") for name in names}
    first, *_, last = sorted(save_times, key=save_times.__getitem__)
    checks[f"the save times of {first} and {last}"] = save_times[last] - save_times[first] <= MAX_SAVE_DURATION
    for files, is_consistent in checks.items():
        if not is_consistent:
            raise ValueError(f"{files} do not match")


def _read_save_time(path: Path) -> datetime:
    with zipfile.ZipFile(path) as archive:
        return datetime.strptime(json.loads(archive.read("metadata.json"))["date_saved"], "%Y-%m-%d@%H:%M:%S")
