"""The rules that pass or fail a model. Each check returns its reasons for failing: none, if all is well."""

from dataclasses import dataclass, field

import numpy as np

from cganuc_tf.evaluation import scores
from cganuc_tf.evaluation.comparison import Bootstrap, share_estimate
from cganuc_tf.evaluation.formatting import number_style

MODEL = "cgan_uc"
CLIMATOLOGY = "climatology"
COVERAGE_LEVELS = (0.5, 0.8, 0.9)
CALIBRATION_TOLERANCE = 0.02
CALIBRATION_RISK = 0.01  # the chance that one check fails a model at the edge of the tolerance
MIN_COVERAGE = 0.5  # of the 90% interval
MIN_COVERAGE_ROW_COUNT = 2.5
SKILL_TOLERANCE = 0.01  # of climatology's score: the cost of fitting a model where there is nothing to learn
SKILL_RISK = 0.05  # two-sided
MAX_LISTED_FAULTS = 5
LEAST_SPREAD_PER_ERROR = 0.05
FEW_ROWS = 100


@dataclass(frozen=True)
class Verdict:
    """`reasons` say why the model failed. `remarks` say how it compares, and never fail it."""

    reasons: list[str]
    remarks: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.reasons


def report_miscalibration(faults: list[str]) -> list[str]:
    """Joins the clauses that describe calibration faults into one reason."""
    omitted = [f"and {len(faults) - MAX_LISTED_FAULTS} more"] if len(faults) > MAX_LISTED_FAULTS else []
    return [f"MISCALIBRATED: {'; '.join(faults[:MAX_LISTED_FAULTS] + omitted)}."] if faults else []


def find_coverage_faults(pit: np.ndarray, effective_rows: float, n_targets: int = 1) -> list[str]:
    """Describes central intervals or a median that miss their level. `pit` is `[rows]`."""

    def is_off(share: float, level: float) -> bool:
        # On a few independent rows the interval would excuse almost any coverage.
        if level == max(COVERAGE_LEVELS) and share < MIN_COVERAGE and effective_rows >= MIN_COVERAGE_ROW_COUNT:
            return True
        plausible = share_estimate(share, effective_rows, 1 - CALIBRATION_RISK / n_targets)
        return not plausible.low - CALIBRATION_TOLERANCE <= level <= plausible.high + CALIBRATION_TOLERANCE

    faults = [
        f"its {level:.0%} intervals are too {'narrow' if share < level else 'wide'}, covering {share:.1%} of outcomes"
        for level in COVERAGE_LEVELS
        if is_off(share := scores.coverage(pit, level), level)
    ]
    if is_off(below := float((pit < 0.5).mean()), 0.5):
        faults.append(f"{below:.1%} of outcomes fall below its median, where half should")
    return faults


def check_confidence(confidence: np.ndarray, correct: np.ndarray, effective_rows: float | None = None) -> list[str]:
    """Fails an ECE beyond that of a perfect model with the same confidences. Both arrays are `[rows]`."""
    _, bins, sizes = np.unique(scores.confidence_bins(confidence), return_inverse=True, return_counts=True)
    expected = np.bincount(bins, weights=confidence)
    simulated = np.random.default_rng(0).binomial(sizes, np.minimum(expected / sizes, 1), (2000, len(sizes)))
    by_chance = np.quantile(np.abs(simulated - expected).sum(axis=1) / len(bins), 1 - CALIBRATION_RISK)
    by_chance *= np.sqrt(len(bins) / (effective_rows or len(bins)))
    ece, limit = scores.confidence_gap(confidence, correct), by_chance + CALIBRATION_TOLERANCE
    if ece <= limit:
        return []
    return [
        f"MISCALIBRATED: its confidence is off by {ece:.1%} on average (ECE), where these rows allow "
        f"{limit:.1%}. It is {confidence.mean():.1%} sure and {correct.mean():.1%} right."
    ]


def check_spread(stddev: np.ndarray, mean: np.ndarray, actual: np.ndarray) -> list[str]:
    """Fails draws that are all but identical while the errors are not. All arrays are `[rows]`."""
    spread, error = stddev.mean(), np.abs(mean - actual).mean()
    rounding = np.finfo(np.float32).eps * np.abs(actual).mean()
    if error <= rounding or spread >= LEAST_SPREAD_PER_ERROR * error:
        return []
    return [
        f"IGNORES ITS NOISE: its draws differ by {spread:.3g} (standard deviation) while its errors "
        f"average {error:.3g}, so their spread says nothing."
    ]


def check_class_spread(draw_spread: float) -> list[str]:
    """Fails constant draws only: a classifier can be right about its doubt with very little spread."""
    return [] if draw_spread > 0 else ["IGNORES ITS NOISE: every draw gives the same probabilities."]


def check_skill(
    losses: dict[str, np.ndarray], score: str, bootstrap: Bootstrap, luck: float, n_targets: int = 1
) -> list[str]:
    """Fails a model whose paired difference from climatology is above the tolerance beyond doubt.

    Args:
        losses: Each model's `[rows]` scores.
        score: Their name.
        bootstrap: Gives the interval.
        luck: A total loss that one rare outcome could win back. A bootstrap of rows that hold no such
            outcome cannot see that.
        n_targets: The number of targets that share the risk of a false alarm.
    """
    if CLIMATOLOGY not in losses:
        return []
    excess = bootstrap.difference(losses[MODEL], losses[CLIMATOLOGY], 1 - SKILL_RISK / n_targets)
    own, rival = losses[MODEL].mean(), losses[CLIMATOLOGY].mean()
    if not (excess.low > SKILL_TOLERANCE * rival and excess.value * bootstrap.effective_rows > luck):
        return []
    style = number_style(own, rival)
    return [
        f"LOSES TO CLIMATOLOGY: its {score} is {own:{style}}, against {rival:{style}} for a forecast that "
        f"ignores the inputs (worse by {excess.low:{style}} to {excess.high:{style}})."
    ]


def remark_on_baselines(losses: dict[str, np.ndarray], score: str, bootstrap: Bootstrap) -> list[str]:
    """Says which baselines the model beats and loses to, from each model's `[rows]` scores."""
    excesses = {name: bootstrap.difference(losses[MODEL], own) for name, own in losses.items() if name != MODEL}
    return remark_on_standings({name: (own.low > 0) - (own.high < 0) for name, own in excesses.items()}, score)


def remark_on_standings(standings: dict[str, int], score: str) -> list[str]:
    """Words each baseline's standing: -1 where the model is better, 1 where it is worse, else 0."""
    clauses = [
        f"{wording} {', '.join(names)}"
        for side, wording in enumerate(["better than", "not distinguishable from", "worse than"], -1)
        if (names := [name for name, standing in standings.items() if standing == side])
    ]
    return [f"By {score} it is {'; '.join(clauses)}."] if clauses else []


def remark_on_rows(bootstrap: Bootstrap) -> list[str]:
    """Warns when a pass would say little."""
    if bootstrap.effective_rows >= FEW_ROWS:
        return []
    return [
        f"The held-out data is worth about {bootstrap.effective_rows:.0f} independent rows, "
        "so only gross faults can show."
    ]
