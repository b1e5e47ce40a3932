"""What a fitted image model predicts and stores."""

import zipfile

import keras
import numpy as np
import pytest
from image_samples import QUICK, encoded, write_files

from cganuc_tf import CGANClassifier, UserError, load
from cganuc_tf.networks import neighbours

SIZE = 12
LABELS = np.array([0, 1] * 30 + [2] * 8)


def sample_scans(labels, rng):
    """Returns noisy 12-bit images whose label is the index of a brighter band."""
    is_band = np.arange(SIZE)[:, None] // 4 == labels[:, None, None]
    return (rng.integers(500, 2000, (len(labels), SIZE, SIZE)) + 1000 * is_band).astype(np.uint16)


def make_backbone():
    return keras.Sequential([keras.Input((SIZE, SIZE, 3)), keras.layers.Flatten()])


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """The saved model's directory, and its training images. Class 2 has eight copies of one image."""
    directory = tmp_path_factory.mktemp("private_directory")
    scans = sample_scans(LABELS, np.random.default_rng(0))
    scans[LABELS == 2] = scans[-1]
    files = {f"patient_{row}.png": encoded(scan) for row, scan in enumerate(scans)}
    write_files(directory, files)
    make_backbone().save(directory / "flat.keras")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CGANUC_CACHE", str(directory / "cache"))
        model = CGANClassifier(backbone=directory / "flat.keras", gan_epochs=1, settings=QUICK, random_state=0)
        model.fit([directory / name for name in files], LABELS).save(directory / "model")
    return directory / "model", scans


def test_new_images_are_familiar_and_different_ones_are_not(fitted):
    model = load(fitted[0])
    rng = np.random.default_rng(1)
    labels = np.arange(300) % 2
    predictions = model.predict_frame(sample_scans(labels, rng))
    assert predictions["unfamiliar"].mean() < 0.04
    assert (predictions["label"] == labels).mean() > 0.95
    assert model.predict_frame(rng.integers(256, size=(20, SIZE, SIZE, 3), dtype=np.uint8))["unfamiliar"].all()


def test_the_model_keeps_the_bit_depth_of_its_training_images(fitted):
    model = load(fitted[0])
    scans = fitted[1][:4] // 8
    as_bytes = (scans * (255 / 4095)).round().astype(np.uint8)
    np.testing.assert_array_equal(model.predict_proba(scans), model.predict_proba(as_bytes))
    with pytest.raises(UserError, match=r"Row 0.*not within 0 to 4,095"):
        model.predict(scans * 100)


def test_the_saved_model_holds_no_file_name_or_path(fitted):
    contents = [path.read_bytes() for path in fitted[0].glob("*.json")]
    for path in fitted[0].glob("*.keras"):
        with zipfile.ZipFile(path) as archive:
            contents += map(archive.read, archive.namelist())
    assert b"flat.keras" in b"".join(contents)
    assert not any(b"patient_" in content or b"private_directory" in content for content in contents)


def test_no_prototype_comes_from_one_duplicated_image(fitted):
    voter = load(fitted[0]).predictor_.coding.reducer.get_layer("reducer").get_layer("judge").get_layer("voter")
    prototype_counts = voter.get_layer("votes").get_weights()[0].sum(axis=0)
    assert prototype_counts[:2].min() > 4
    assert prototype_counts[2] == 0


def test_no_prototype_comes_from_near_duplicates():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 20)).astype("f")
    features[100:] = features[100] + rng.normal(0, 0.002, (100, 20))
    targets = np.eye(2, dtype="f")[np.arange(200) // 100]
    voter = neighbours.fit_voter(features, targets, np.zeros(200, bool), rng)
    assert voter.get_layer("votes").get_weights()[0].any(axis=0).tolist() == [True, False]


def test_the_paper_recipe_flags_different_images():
    rng = np.random.default_rng(0)
    model = CGANClassifier(recipe="paper", backbone=make_backbone(), feature_epochs=1, gan_epochs=1, random_state=0)
    model.fit(sample_scans(LABELS, rng), LABELS)
    assert model.predict_frame(sample_scans(LABELS[:60], rng))["unfamiliar"].mean() < 0.04
    assert model.predict_frame(np.full((1, SIZE, SIZE), 255, np.uint8))["unfamiliar"].all()


def test_a_backbone_with_constant_features_is_refused():
    backbone = keras.Sequential([keras.Input((SIZE, SIZE, 3)), keras.layers.Rescaling(0.0)])
    with pytest.raises(UserError, match="same features for every image"):
        CGANClassifier(backbone=backbone).fit(sample_scans(LABELS, np.random.default_rng(0)), LABELS)
