import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from command_line import cganuc
from image_samples import QUICK, encoded, pooling_model, tinted, write_files
from PIL import Image
from sklearn.base import clone
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from cganuc_tf import CGANClassifier, UserError, load
from cganuc_tf.data.image_decoding import decode_image

CLASSES = np.array(["<b>red", "=GREEN()", "007"])
FLAGS = [word for name, value in QUICK.items() for word in (f"--{name}", value)]


@pytest.fixture(scope="module", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CGANUC_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The folder of a finished `reproduce`, and its command."""
    folder, (images, labels) = tmp_path_factory.mktemp("study"), tinted(150)
    write_files(folder / "photos", {f"{CLASSES[labels[row]]}/{row}.png": encoded(images[row]) for row in range(150)})
    pooling_model().save(folder / "own.keras")
    places = "--data", folder / "photos", "--out", folder / "out", "--backbone", folder / "own.keras"
    command = "reproduce", "cifar10", *places, "--blended_images", 12, "--gan_epochs", 3, *FLAGS
    assert cganuc(*command) == 0
    return folder, command


def test_the_papers_experiments_reach_the_metrics_the_report_and_tensorboard(study):
    out = study[0] / "out"
    metrics, page = json.loads((out / "metrics.json").read_text()), (out / "report.html").read_text()
    assert set(metrics["models"]) == {"cgan_uc", "softmax", "no_gan", "climatology"}
    assert metrics["models"]["cgan_uc"]["accuracy"] == metrics["noise"]["levels"]["0"]["cgan_uc"]["accuracy"] == 1
    assert list(metrics["noise"]["levels"]) == ["0", "0.1", "0.2", "0.3", "0.4"]
    assert metrics["noise"]["average_differences"]["softmax"]["ece"].keys() == {"value", "low", "high"}
    blends = metrics["interpolation"]["levels"]
    assert len(blends) == 11 and blends["0.5"]["cgan_uc"]["uncertainty"] > blends["0"]["cgan_uc"]["uncertainty"] + 0.2
    assert all(words in page for words in ("Figure S1", "Figure S2", "least certain", "trained on other data"))
    assert "<b>red" not in page and "&lt;b&gt;red" in page
    events = EventAccumulator(str(out / "tensorboard/experiments")).Reload()
    assert [point.step for point in events.Scalars("noise/softmax/accuracy")] == [0, 10, 20, 30, 40]
    assert "tables/noise" in events.Tags()["tensors"]
    predictions = pd.read_csv(out / "predictions.csv", dtype=str)
    assert len(predictions) == 30 and set(predictions["label"]) == {CLASSES[0], "'=GREEN()", "007"}


def test_a_cached_rerun_needs_no_tensorflow(study):
    script = "import sys; from cganuc_tf.pipelines.cli import main; sys.exit(main() or 'tensorflow' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", script, *map(str, study[1])], capture_output=True, text=True)
    assert result.returncode == 0 and "started" not in result.stderr and "Verdict" in result.stdout


def test_predict_lists_the_least_certain_first_and_the_saved_model_agrees(study, tmp_path, capsys):
    images, out = tinted(3, 20, seed=5)[0], study[0] / "out"
    files = {"a.png": encoded(images[0]), "b.jpg": encoded(images[1, :9], "JPEG")}
    files["mixed.png"] = encoded(images[0] // 2 + images[2] // 2)
    write_files(tmp_path / "new", files | {"broken.png": b"?"})
    assert cganuc("predict", "--model", out, "--data", tmp_path / "new", "--output", tmp_path / "answers.csv") == 0
    answers = pd.read_csv(tmp_path / "answers.csv", index_col="file")
    assert answers.index[0] == "mixed.png" and answers["uncertainty"].is_monotonic_decreasing
    assert answers.loc["a.png", "label"] == CLASSES[0] and "broken.png" in capsys.readouterr().err

    saved = tf.saved_model.load(str(out / "saved_model"))
    served = saved.signatures["serve_files"](files=tf.constant(list(files.values())))
    np.testing.assert_allclose(served["uncertainty"], answers.loc[list(files), "uncertainty"], atol=1e-4)
    one = decode_image("b", files["b.jpg"])[None]
    assert saved.signatures["serving_default"](images=one)["label"].numpy().tolist() == [b"=GREEN()"]
    draws = saved.signatures["sample"](images=one, num_draws=tf.constant(7), seed=tf.constant(3))["draws"]
    np.testing.assert_allclose(draws, load(out).predict_draws(one, 7, seed=3), atol=1e-5)


def test_the_paper_recipe_from_scratch_on_the_digits(tmp_path):
    flags = "--recipe", "paper", "--backbone", "compact", "--feature_epochs", 8, "--feature_learning_rate", 0.005
    sizes = "--training_images", 500, "--test_images", 100, "--gan_epochs", 5, "--gan_batch_size", 64
    assert cganuc("run", "--out", tmp_path, *flags, *sizes) == 3  # Five GAN epochs fail the verdict.
    metrics, model = json.loads((tmp_path / "metrics.json").read_text()), load(tmp_path)
    assert metrics["rows"] == 100 and metrics["models"]["softmax"]["accuracy"] > 0.6
    assert model.classes_.tolist() == list(range(10)) and model.predictor_.generator.inputs[0].shape == (None, 8)


def test_inspect_counts_the_classes(study, capsys):
    assert cganuc("inspect", "--pipeline", "image", "--data", study[0] / "photos", "--json") == 0
    assert json.loads(capsys.readouterr().out)["classes"] == dict.fromkeys(CLASSES, 50)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--data", "cifar10"], "tfds:cifar10"),
        (["--backbone", "compcat"], "no backbone 'compcat'"),
        (["--backbone", "my_lost.keras"], "a .keras file that exists"),
        (["--image_size", 5000], "image_size must be"),
    ],
)
def test_mistakes_are_explained(tmp_path, capsys, flags, message):
    assert cganuc("run", "--pipeline", "image", "--out", tmp_path, *flags) == 2
    assert message in capsys.readouterr().err


def test_the_classifier_takes_arrays_pillow_images_and_files(tmp_path):
    (images, labels), (new, actual) = tinted(150), tinted(6, seed=1)
    model = CGANClassifier(backbone=pooling_model(), gan_epochs=2, settings=QUICK, conformal_share=0.2)
    model = clone(model).fit(images / 255, labels)
    probabilities = model.predict_proba(new)
    assert model.score(new, actual) == 1 and model.predict_set(new, conformal=True)[np.arange(6), actual].all()
    write_files(tmp_path, {"2.png": encoded(new[2]), "bad.png": b""})
    mixed = [new[0] / 255, Image.fromarray(new[1]), tmp_path / "2.png"]
    np.testing.assert_allclose(model.predict_proba(mixed), probabilities[:3], atol=1e-6)
    model.save(tmp_path / "model")
    np.testing.assert_allclose(load(tmp_path / "model").predict_frame(new)["probability"], probabilities.max(1), 1e-5)
    for bad, message in ([tmp_path / "bad.png"], r"bad\.png"), (new - 99.0, "Row 0.*0 to 255"), ([[1, 2]], "be images"):
        with pytest.raises(UserError, match=message):
            model.predict(bad)
