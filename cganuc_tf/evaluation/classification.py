"""The evaluation of class probabilities, for tables and images."""

import numpy as np
import pandas as pd

from cganuc_tf.evaluation import plots, scores, verdict
from cganuc_tf.evaluation.bias import find_rate_bias
from cganuc_tf.evaluation.comparison import Bootstrap, Estimate, paired_differences, share_estimate
from cganuc_tf.evaluation.error_finding import auroc_by_row
from cganuc_tf.evaluation.result import Evaluation, RunFacts, score_metrics, usable_models
from cganuc_tf.evaluation.sections import (
    Cell,
    Plot,
    Section,
    Table,
    difference_table,
    estimate_cell,
    score_table,
)
from cganuc_tf.evaluation.slices import find_slices, slice_sections
from cganuc_tf.evaluation.verdict import CLIMATOLOGY, MODEL

# By Markov's inequality, no rival's likelihood is 40 times a perfect model's more than once in 40.
LOG_LIKELIHOOD_BY_LUCK = float(np.log(40))
MOST_CLASSES_UNFOLDED = 12


def evaluate_classification(
    probabilities: dict[str, np.ndarray],
    actual: np.ndarray,
    classes: list[str],
    uncertainty: dict[str, np.ndarray],
    run: RunFacts,
    features: pd.DataFrame | None,
    draw_spread: float,
    groups: np.ndarray | None = None,
) -> Evaluation:
    """Scores each model's probabilities, and how well its uncertainty finds its errors.

    Args:
        probabilities: Model -> `[rows, classes]`, with "cgan_uc" among them.
        actual: `[rows]` class indices.
        classes: The classes' names, in order.
        uncertainty: Model -> `[rows]`. A model that is not here uses the entropy of its probabilities.
        run: What else the report shows.
        features: The rows' inputs as the user gave them, to slice by; None for images.
        draw_spread: The mean standard deviation of the probabilities among the draws of "cgan_uc".
        groups: `[rows]`; rows of one group are not taken to be independent.
    """
    probabilities, run = usable_models(probabilities, run)
    actual = np.asarray(actual)
    bootstrap = Bootstrap(len(actual), groups=groups)
    nll = {name: scores.nll(own, actual) for name, own in probabilities.items()}
    correct = {name: scores.is_correct(own, actual) for name, own in probabilities.items()}
    confidence = {name: own.max(axis=1).astype(np.float64) for name, own in probabilities.items()}
    doubt = {name: scores.entropy(own) for name, own in probabilities.items()} | uncertainty
    auroc = {name: auroc_by_row(doubt[name], correct[name]) for name in probabilities}
    scoreboard = {
        name: {
            "accuracy": bootstrap.share(correct[name]),
            "nll": bootstrap.mean(nll[name]).clipped(0, np.inf),
            "ece": Estimate(scores.ece(own, actual)),
            "error_auroc": bootstrap.mean(auroc[name]).clipped(0, 1),
        }
        for name, own in probabilities.items()
    }
    losses = {
        name: {"nll": nll[name], "error_rate": ~correct[name], "misranking": 1 - auroc[name]} for name in probabilities
    }
    differences = paired_differences(losses, MODEL, bootstrap)
    reasons = verdict.check_class_spread(draw_spread) + check_probabilities(probabilities, actual, classes, bootstrap)
    remarks = verdict.remark_on_baselines(nll, "NLL", bootstrap) + verdict.remark_on_rows(bootstrap)

    predicted = probabilities[MODEL].argmax(axis=1)
    sliced_by = pd.DataFrame({"predicted class": np.array(classes, str)[predicted]})
    if features is not None:
        sliced_by = pd.concat([sliced_by, features.reset_index(drop=True)], axis=1)
    slices = find_slices(sliced_by, correct[MODEL], confidence[MODEL], bootstrap.effective_rows)
    caption = (
        f"{len(actual):,} held-out rows, with 95% bootstrap intervals. Lower NLL and ECE are better. "
        "Error AUROC is the chance that a wrong answer is more uncertain than a right one; "
        "misranking is one less that."
    )
    tables = [
        score_table(scoreboard, caption),
        difference_table(differences),
        _class_table(classes, actual, predicted),
    ]
    return Evaluation(
        verdict.Verdict(reasons, remarks),
        {**score_metrics(scoreboard, differences), "rows": len(actual)},
        [
            *_plotted_sections(confidence, doubt, correct),
            *slice_sections(slices, "Accuracy"),
            Section("Scores", tables=tables),
        ],
        {
            f"confidence/{MODEL}": [confidence[MODEL]],
            "uncertainty/right": [doubt[MODEL][correct[MODEL]]],
            "uncertainty/wrong": [doubt[MODEL][~correct[MODEL]]],
        },
        run,
    )


def check_probabilities(
    probabilities: dict[str, np.ndarray], actual: np.ndarray, classes: list[str], bootstrap: Bootstrap
) -> list[str]:
    """Returns the reasons for failing the model's probabilities. The arguments are `evaluate_classification`'s."""
    model = probabilities[MODEL]
    nll = {name: scores.nll(own, actual) for name, own in probabilities.items()}
    return [
        *verdict.check_confidence(
            model.max(axis=1).astype(np.float64), scores.is_correct(model, actual), bootstrap.effective_rows
        ),
        *verdict.report_miscalibration(find_rate_bias(model, actual, classes, bootstrap.effective_rows)),
        *verdict.check_skill(nll, "NLL", bootstrap, LOG_LIKELIHOOD_BY_LUCK),
    ]


def _plotted_sections(
    confidence: dict[str, np.ndarray], doubt: dict[str, np.ndarray], correct: dict[str, np.ndarray]
) -> list[Section]:
    names = [name for name in correct if name != CLIMATOLOGY]
    reliability = Plot(
        "reliability",
        "A calibrated model follows the diagonal; below it, it is overconfident. Thin bins are left out.",
        plots.reliability({name: (confidence[name], correct[name]) for name in names}),
    )
    right_and_wrong = Plot(
        "right_and_wrong",
        "Left: accuracy without the least certain rows. Right: wrong answers should be the uncertain ones.",
        plots.right_and_wrong({name: (doubt[name], correct[name]) for name in names}),
    )
    return [Section("Calibration", [reliability]), Section("Right and wrong answers", [right_and_wrong])]


def _class_table(classes: list[str], actual: np.ndarray, predicted: np.ndarray) -> Table:
    n_actual, n_predicted, n_right = (
        np.bincount(indices, minlength=len(classes)).tolist()
        for indices in (actual, predicted, actual[actual == predicted])
    )

    def share(right: int, total: int) -> Cell:
        return estimate_cell(share_estimate(right / total, total) if total else None, ".1%")

    rows = [
        [Cell(name), Cell(f"{total:,}"), share(right, total), share(right, claimed)]
        for name, total, claimed, right in zip(classes, n_actual, n_predicted, n_right, strict=True)
    ]
    header = ["", "Rows", "Recall", "Precision"]
    return Table(f"{MODEL} by class.", header, rows, folded=len(classes) > MOST_CLASSES_UNFOLDED)
