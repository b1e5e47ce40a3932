"""The saved format: `.keras` files and JSON. Opening it runs no code from it."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from cganuc_tf.coding.base import Coding
from cganuc_tf.coding.images import ImageCoding
from cganuc_tf.coding.legacy_percentages import LegacyTableCoding
from cganuc_tf.coding.prices import PriceCoding
from cganuc_tf.coding.tables import TableCoding
from cganuc_tf.conditioning import FeatureModel
from cganuc_tf.errors import UserError, translate_resource_errors
from cganuc_tf.folders import read_json, replacing_folder, write_json
from cganuc_tf.model_consistency import check_consistency
from cganuc_tf.model_manifest import (
    FIRST_FORMAT_WITH_CHECKSUMS,
    MANIFEST_NAME,
    find_model_directory,
    verify_checksums,
    write_manifest,
)
from cganuc_tf.networks.files import read_network
from cganuc_tf.pooling import ClassPooling, NumberPooling
from cganuc_tf.predictor import Predictor
from cganuc_tf.recipes import recipe_from_json

FORMAT_VERSION = 5  # each has added fields, whose defaults are what the earlier formats meant
CODINGS: dict[str, type[Coding]] = {"prices": PriceCoding, "table": TableCoding, "image": ImageCoding}
OTHER_FILES = ("features.json", "features.keras", "generator.keras", "backbone.keras", "reducer.keras")


def save_predictor(predictor: Predictor, path: Path) -> None:
    """Writes the folder whole. It replaces an earlier model, and nothing else."""
    with replacing_folder(path, MANIFEST_NAME, OTHER_FILES) as folder:
        write_features(predictor.coding, predictor.features, folder)
        predictor.generator.save(folder / "generator.keras")
        description = {
            "format_version": FORMAT_VERSION,
            "recipe": asdict(predictor.recipe),
            "seed": predictor.seed,
            "conformal_scores": predictor.conformal_scores,
        }
        write_manifest(folder, description)


def load_predictor(path: Path) -> Predictor:
    """Opens a model's folder, or the output folder of a run."""
    folder = find_model_directory(path)
    with _refusing_damage(path):
        description = read_json(folder / MANIFEST_NAME)
        if description["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"{path} has format {description['format_version']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade cganuc-tf."
            )
        has_checksums = description["format_version"] >= FIRST_FORMAT_WITH_CHECKSUMS
        if has_checksums:
            verify_checksums(folder, description)
        elif "format_version" in read_json(folder / "features.json"):
            raise ValueError(f"features.json has a later format than {MANIFEST_NAME}")
        coding, features = read_features(folder)
        generator, recipe = read_network(folder / "generator.keras"), recipe_from_json(description["recipe"])
        predictor = Predictor(coding, features, generator, recipe, description["seed"], description["conformal_scores"])
        if not has_checksums:
            check_consistency(predictor, folder)
        return predictor


def write_features(coding: Coding, features: FeatureModel, folder: Path) -> None:
    """Writes all that is settled before the GAN trains."""
    networks = coding.networks if isinstance(coding, ImageCoding) else {}
    for name, network in {"features": features.network, **networks}.items():
        network.save(folder / f"{name}.keras")
    description = {
        "format_version": FORMAT_VERSION,
        "kind": coding.kind,
        "has_legacy_percentages": isinstance(coding, LegacyTableCoding),
        "coding": coding.to_json() if isinstance(coding, ImageCoding) else coding,
        "coding_networks": list(networks),
        "pooling": features.pooling,
        "shape_columns": features.shape_columns,
    }
    write_json(folder / "features.json", description)


def read_features(folder: Path) -> tuple[Coding, FeatureModel]:
    description = read_json(folder / "features.json")
    stored = [name for name in description["coding_networks"] if f"{name}.keras" in OTHER_FILES]
    networks = {name: read_network(folder / f"{name}.keras") for name in stored}
    is_legacy_table = description["kind"] == "table" and description.get("has_legacy_percentages", True)
    coding_class = LegacyTableCoding if is_legacy_table else CODINGS[description["kind"]]
    coding = coding_class.from_json(description["coding"] | networks)
    pooling = description["pooling"] and (NumberPooling if coding.classes is None else ClassPooling).from_json(
        description["pooling"]
    )
    return coding, FeatureModel(read_network(folder / "features.keras"), pooling, description["shape_columns"])


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        with translate_resource_errors(f"Cannot load the model in {path}."):
            yield
    except UserError:
        raise
    except (OSError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise UserError(
            f"The model in {path} is damaged, incomplete or mixed with another model's files ({error}). "
            "Copy the whole directory again, or train it again."
        ) from error
