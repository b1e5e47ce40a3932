"""Runs a trained image model on the test images, and writes the report and the predictions."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from cganuc_tf.answers import class_columns
from cganuc_tf.data.image_dataset import ImageDataset
from cganuc_tf.data.image_store import Images
from cganuc_tf.data.image_trials import CLEAN, Trial
from cganuc_tf.data.spreadsheet import write_csv
from cganuc_tf.evaluation import image_plots, scores
from cganuc_tf.evaluation.error_finding import Judged
from cganuc_tf.evaluation.held_out import evaluate_classes, run_facts
from cganuc_tf.evaluation.image_experiments import CLASSIFICATION_LOSS, RELATIVE_ENTROPY, Experiments
from cganuc_tf.evaluation.sections import Cell, Plot, Section, Table
from cganuc_tf.evaluation.verdict import CLIMATOLOGY, MODEL
from cganuc_tf.predictor import Arrays, Predictor
from cganuc_tf.training.history import History

GALLERY_IMAGES = 16
LONGEST_CAPTION = 12


def report_on_images(
    dataset: ImageDataset,
    models: dict[str, Predictor],
    raw_inputs: Callable[[str], Arrays],
    trials: list[Trial],
    backbone: str,
    histories: dict[str, History],
    folder: Path,
) -> None:
    """Scores the model on the test images.

    Args:
        dataset: The images.
        models: "cgan_uc", and any ablations of it by name.
        raw_inputs: The backbone's answers for the test images: for `CLEAN`, or for a trial's name.
        trials: The paper's experiments, if they are wanted.
        backbone: What the report says of it.
        histories: By stage.
        folder: Where to write.
    """
    predictor, test, raw = models[MODEL], dataset.rows("test"), raw_inputs(CLEAN)
    known = predictor.coding.classes or []
    labels = known + sorted(set(test["label"].tolist()) - set(known))
    actual = pd.Index(labels).get_indexer(test["label"])
    summaries = predictor.summarise(raw)
    columns = {"file": test["name"].to_numpy(), "actual": test["label"].to_numpy()}
    answers = pd.DataFrame(columns | class_columns(predictor, summaries))

    def widened(probabilities: np.ndarray) -> np.ndarray:
        return np.pad(probabilities, ((0, 0), (0, len(labels) - len(known))))

    def judge(raw: Arrays, rows: np.ndarray) -> dict[str, Judged]:
        own = {name: model.summarise(raw) for name, model in models.items()}
        softmax = predictor.feature_probabilities(raw)
        measures = {name: (each["probabilities"], each["uncertainty"]) for name, each in own.items()} | {
            "softmax": (softmax, scores.entropy(softmax)),
            RELATIVE_ENTROPY: (own[MODEL]["probabilities"], own[MODEL]["relative_entropy"]),
            CLASSIFICATION_LOSS: (softmax, -np.log(softmax.max(axis=1))),
        }
        return {name: Judged.of(widened(each), actual[rows], doubt) for name, (each, doubt) in measures.items()}

    trained_on = dataset.training()
    baselines = {name: widened(each.summarise(raw)["probabilities"]) for name, each in models.items() if name != MODEL}
    frequencies = np.bincount(trained_on.indices, minlength=len(labels)) / len(trained_on.indices)
    baselines[CLIMATOLOGY] = np.tile(frequencies, (len(test), 1))
    facts = {
        "Images": f"{dataset.name}: {len(labels)} classes, at {dataset.size} by {dataset.size} pixels",
        "Split": f"{len(trained_on.indices):,} training images, {len(test):,} test images",
        "Backbone": backbone,
        "Unfamiliar": f"{answers['unfamiliar'].sum():,} test images are unlike the training images",
    }
    run = run_facts(f"{dataset.name}: image classes", facts, dataset.notes, predictor, histories)
    evaluation = evaluate_classes(predictor, raw, actual, labels, baselines, run, None)
    evaluation.sections.append(_gallery_section(dataset.images("test"), answers))

    experiments = Experiments(evaluation)
    for kind, add in ("noise", experiments.add_noise), ("blend", experiments.add_interpolation):
        if chosen := [trial for trial in trials if trial.kind == kind]:
            rows = chosen[0].rows
            unaltered = judge({name: values[rows] for name, values in raw.items()}, rows)
            add({0: unaltered} | {trial.level: judge(raw_inputs(trial.name), rows) for trial in chosen})
    evaluation.write(folder)
    experiments.write_events(folder / "tensorboard" / "experiments")
    write_csv(answers, folder / "predictions.csv")


def _gallery_section(images: Images, answers: pd.DataFrame) -> Section:
    order = np.argsort(answers["uncertainty"].to_numpy(), kind="stable")
    section = Section("The least and the most certain images")
    for end, rows in ("least", order[::-1][:GALLERY_IMAGES]), ("most", order[:GALLERY_IMAGES]):
        shown = answers.iloc[rows]
        cases = [
            (file, str(label), f"{probability:.0%}", str(actual))
            for file, label, probability, actual in shown[["file", "label", "probability", "actual"]].to_numpy()
        ]
        captions = [
            f"{label[:LONGEST_CAPTION]} ({sure})\nis {actual[:LONGEST_CAPTION]}" for _, label, sure, actual in cases
        ]
        figure = image_plots.gallery(images[rows].read(), captions, (shown["label"] != shown["actual"]).to_numpy())
        caption = f"The {end} certain test images: the answer, its probability and the true class. Red is wrong."
        section.plots.append(Plot(f"{end}_certain", caption, figure))
        cells = [list(map(Cell, case)) for case in cases]
        section.tables.append(Table(f"The {end} certain files", ["", "Answer", "Probability", "Class"], cells, True))
    return section
