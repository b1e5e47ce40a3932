"""The parts of a report: sections that hold plots and tables."""

import io
import warnings
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from matplotlib.figure import Figure

from cganuc_tf.evaluation.comparison import Estimate, Scoreboard
from cganuc_tf.evaluation.formatting import number_style
from cganuc_tf.evaluation.verdict import MODEL

HEADINGS = {
    "crps": "CRPS",
    "rmse": "RMSE",
    "nll": "NLL",
    "ece": "ECE",
    "error_auroc": "Error AUROC",
    "coverage_50": "50% coverage",
    "coverage_80": "80% coverage",
    "coverage_90": "90% coverage",
    "uncertainty_error_correlation": "Spread tracks error",
    "entropy_error_correlation": "Entropy tracks error",
}


@dataclass
class Plot:
    """A figure, its caption, and its tag in TensorBoard."""

    tag: str
    caption: str
    figure: Figure

    @cached_property
    def png(self) -> bytes:
        """Rendered once, for the page and for TensorBoard."""
        buffer = io.BytesIO()
        with warnings.catch_warnings():
            # Names in scripts that the font lacks can still be read in the page's tables and headings.
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            self.figure.savefig(buffer, format="png", dpi="figure")
        return buffer.getvalue()


@dataclass(frozen=True)
class Cell:
    """Text, a smaller line under it, and a tone: "good", "bad" or none."""

    text: str
    detail: str = ""
    tone: str = ""


@dataclass(frozen=True)
class Table:
    """Rows of cells, each led by its name. A folded table opens on a click."""

    caption: str
    header: list[str]
    rows: list[list[Cell]]
    folded: bool = False


@dataclass(frozen=True)
class Section:
    """A heading, then plots, then tables."""

    title: str
    plots: list[Plot] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)


def _heading(metric: str) -> Cell:
    return Cell(HEADINGS.get(metric, metric.replace("_", " ").capitalize()))


def estimate_cell(estimate: Estimate | None, style: str, tone: str = "") -> Cell:
    """A number in this format, over its interval."""
    if estimate is None or np.isnan(estimate.value):
        return Cell("\N{EN DASH}")
    interval = f"{estimate.low:{style}} to {estimate.high:{style}}" if np.isfinite(estimate.low) else ""
    return Cell(f"{estimate.value:{style}}", interval, tone)


def score_table(scoreboard: Scoreboard, caption: str) -> Table:
    """One row for each metric and one column for each model."""
    rows = []
    for metric, estimate in scoreboard[MODEL].items():
        if metric.startswith(("coverage", "direction", "accuracy")):
            style = ".1%"
        else:
            style = ".3f" if metric.endswith(("correlation", "auroc", "ece")) else number_style(estimate.value)
        rows.append([_heading(metric), *(estimate_cell(own.get(metric), style) for own in scoreboard.values())])
    return Table(caption, ["", *scoreboard], rows)


def difference_table(differences: Scoreboard) -> Table:
    """One row for each loss and one column for each baseline, coloured where the interval leaves out zero."""
    rows: dict[str, list[Cell]] = {}
    for own in differences.values():
        for metric, excess in own.items():
            tone = "good" if excess.high < 0 else "bad" if excess.low > 0 else ""
            style = "+" + number_style(excess.value, excess.low, excess.high, digits=2)
            rows.setdefault(metric, [_heading(metric)]).append(estimate_cell(excess, style, tone))
    return Table(
        f"Paired differences: {MODEL} less each baseline on the same rows, with 95% intervals. "
        f"Below zero favours {MODEL}.",
        ["", *differences],
        list(rows.values()),
    )
