import json
import shutil
from pathlib import Path

import pytest

from cganuc_tf import UserError, load
from cganuc_tf.folders import replacing_folder
from cganuc_tf.serving import OTHER_FILES

STORED = Path(__file__).parents[1] / "stored"
FILE_NAMES = ["model.json", "features.json", "features.keras", "generator.keras"]


@pytest.fixture(scope="module")
def saved_models(tmp_path_factory):
    directory = tmp_path_factory.mktemp("models")
    for name, source in {"first": "format_4/conformal", "second": "format_1/numbers"}.items():
        load(STORED / source).save(directory / name)
    return directory


@pytest.mark.parametrize("name", FILE_NAMES)
def test_a_file_from_another_model_is_refused(saved_models, tmp_path, name):
    model = shutil.copytree(saved_models / "first", tmp_path / "model")
    shutil.copy(saved_models / "second" / name, model)
    with pytest.raises(UserError, match=f"checksum.*{name if name != 'model.json' else 'features.json'}"):
        load(model)


def test_an_edited_manifest_is_refused_and_a_reformatted_one_is_not(saved_models, tmp_path):
    model = shutil.copytree(saved_models / "first", tmp_path / "model")
    manifest = json.loads((model / "model.json").read_text())
    assert manifest["format_version"] == 5 and sorted(manifest["checksums"]) == sorted(FILE_NAMES)
    (model / "model.json").write_text(json.dumps(manifest, sort_keys=True))
    assert load(model).random_state == manifest["seed"]
    (model / "model.json").write_text(json.dumps(manifest | {"conformal_scores": []}))
    with pytest.raises(UserError, match=r"does not match model\.json"):
        load(model)


def test_an_earlier_manifest_does_not_disable_the_checks(saved_models, tmp_path):
    model = shutil.copytree(saved_models / "first", tmp_path / "model")
    shutil.copy(STORED / "format_4/conformal/model.json", model)
    with pytest.raises(UserError, match="later format"):
        load(model)


@pytest.mark.parametrize(
    ("model", "foreign_file"),
    [
        *(("format_4/conformal", f"format_1/numbers/{name}") for name in FILE_NAMES),
        ("format_1/prices", "format_1/prices_paper/model.json"),
        ("format_2/market", "format_4/market/generator.keras"),
        ("format_2/images", "format_3/images/backbone.keras"),
    ],
)
def test_a_detectable_mismatch_in_an_earlier_format_is_refused(tmp_path, model, foreign_file):
    directory = shutil.copytree(STORED / model, tmp_path / "model")
    shutil.copy(STORED / foreign_file, directory)
    with pytest.raises(UserError, match="do not match"):
        load(directory)


@pytest.mark.parametrize(
    "files",
    [
        {"schema.json": '{"type": "object"}'},
        {"schema.json": '{"format_version": 5}', "assets/vocabulary.txt": "mine"},
        {"schema.json": '{"format_version": 5}', "variables/notes.txt": "mine"},
    ],
)
def test_export_keeps_a_users_files_that_have_its_own_names(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match="in the way"), replacing_folder(tmp_path, "schema.json", OTHER_FILES):
        pass
    assert {name: (tmp_path / name).read_text() for name in files} == files
