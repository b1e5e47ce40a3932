"""The evaluation of numeric targets in a table."""

from typing import Any

import numpy as np
import pandas as pd

from cganuc_tf.evaluation import plots, scores
from cganuc_tf.evaluation.comparison import Bootstrap, paired_differences
from cganuc_tf.evaluation.result import Evaluation, RunFacts, score_metrics, usable_models
from cganuc_tf.evaluation.sections import Plot, Section, difference_table, score_table
from cganuc_tf.evaluation.slices import find_slices, slice_sections
from cganuc_tf.evaluation.target import ScoredTarget
from cganuc_tf.evaluation.verdict import MODEL, Verdict, remark_on_baselines, remark_on_rows

MOST_TARGETS_PLOTTED = 4
SLICE_LEVEL = 0.9


def evaluate_regression(
    draws: dict[str, np.ndarray],
    actual: pd.DataFrame,
    features: pd.DataFrame,
    uncertainty: np.ndarray,
    run: RunFacts,
    groups: np.ndarray | None = None,
) -> Evaluation:
    """Scores each target, and several targets together by the energy score.

    Args:
        draws: Model -> `[rows, draws, outputs]`, with "cgan_uc" among them.
        actual: One column for each output.
        features: The rows' inputs as the user gave them, to slice by.
        uncertainty: `[rows, outputs]`, of "cgan_uc".
        run: What else the report shows.
        groups: `[rows]`; rows of one group are not taken to be independent.
    """
    draws, run = usable_models(draws, run)
    bootstrap = Bootstrap(len(actual), groups=groups)
    several = actual.shape[1] > 1
    reasons: list[str] = []
    remarks: list[str] = []
    histograms: dict[str, list[np.ndarray]] = {}
    sections, by_target = [], {}
    for output, (column, outcomes) in enumerate(actual.items()):
        own_draws = {name: own[:, :, output] for name, own in draws.items()}
        values = outcomes.to_numpy(np.float32 if outcomes.dtype == np.float32 else np.float64)
        target = ScoredTarget(own_draws, values, uncertainty[:, output], bootstrap)
        prefix, suffix = (f"{column}: ", f": {column}") if several else ("", "")
        judged = target.verdict(n_targets=actual.shape[1])
        reasons += [prefix + reason for reason in judged.reasons]
        remarks += [prefix + remark for remark in judged.remarks]
        if output < MOST_TARGETS_PLOTTED:
            sections += _plotted_sections(target, own_draws[MODEL], features, str(column), suffix)
        sections.append(target.score_section("bootstrap" if groups is None else "group-bootstrap", suffix))
        histograms |= {f"draws/{name}{suffix}": [own] for name, own in own_draws.items()}
        by_target[str(column)] = score_metrics(target.scoreboard, target.differences)
    if several:
        metrics, section, joint_remarks = _joint_scores(draws, actual.to_numpy(np.float64), bootstrap)
        _add_means_over_targets(metrics["models"], by_target)
        sections, remarks = [section, *sections], joint_remarks + remarks
    else:
        (metrics,) = by_target.values()
    verdict = Verdict(reasons, remarks + remark_on_rows(bootstrap))
    metrics = {**metrics, "targets": by_target, "rows": len(actual)}
    return Evaluation(verdict, metrics, sections, histograms, run)


def _plotted_sections(
    target: ScoredTarget, draws: np.ndarray, features: pd.DataFrame, column: str, suffix: str
) -> list[Section]:
    covered = scores.inside_interval(target.pits[MODEL], SLICE_LEVEL)
    expected = np.full(len(covered), SLICE_LEVEL)
    slices = find_slices(features, covered, expected, target.bootstrap.effective_rows)
    examples = Plot(
        f"examples{suffix}",
        f"The draws of {column} for held-out rows, from certain to uncertain. Outcomes are red.",
        plots.example_densities(draws, target.actual, target.uncertainty, column),
    )
    return [
        target.calibration_section(suffix),
        *slice_sections(slices, f"{SLICE_LEVEL:.0%} coverage", suffix),
        target.uncertainty_section(suffix),
        Section(f"Example predictions{suffix}", [examples]),
    ]


def _joint_scores(
    draws: dict[str, np.ndarray], actual: np.ndarray, bootstrap: Bootstrap
) -> tuple[dict[str, Any], Section, list[str]]:
    # Without a common scale, the target with the largest units would decide alone.
    scale = np.where(np.ptp(actual, axis=0) > 0, actual.std(axis=0), 1)
    energy = {name: scores.energy_score(own, actual, scale, name == MODEL) for name, own in draws.items()}
    scoreboard = {name: {"energy_score": bootstrap.mean(rows)} for name, rows in energy.items()}
    differences = paired_differences({name: {"energy_score": rows} for name, rows in energy.items()}, MODEL, bootstrap)
    caption = "Each target is divided by its held-out standard deviation. Lower is better."
    section = Section("All targets together", tables=[score_table(scoreboard, caption), difference_table(differences)])
    return (
        score_metrics(scoreboard, differences),
        section,
        remark_on_baselines(energy, "energy score", bootstrap),
    )


def _add_means_over_targets(models: dict[str, dict[str, float]], by_target: dict[str, Any]) -> None:
    for name, own in models.items():
        own.update(pd.DataFrame([target["models"][name] for target in by_target.values()]).mean().to_dict())
