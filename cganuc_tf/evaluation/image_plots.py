"""The figures of an image report."""

import numpy as np
from matplotlib.figure import Figure

from cganuc_tf.evaluation.error_finding import Judged
from cganuc_tf.evaluation.plots import BLUE, INK, RED, add_legend, bin_edges, model_line, new_panels

GALLERY_COLUMNS = 8


def gallery(images: np.ndarray, captions: list[str], is_wrong: np.ndarray) -> Figure:
    """`[rows, size, size, 3]` images under their captions, red where the answer is wrong."""
    figure, panels = new_panels(len(images), per_row=GALLERY_COLUMNS, height=1.55)
    for axes, image, caption, wrong in zip(panels, images, captions, is_wrong, strict=True):
        axes.imshow(image)
        axes.set_axis_off()
        axes.set_title(caption, fontsize=8, color=RED if wrong else INK, parse_math=False)
    return figure


def uncertainty_histograms(levels: dict[float, dict[str, Judged]], names: list[str]) -> Figure:
    """Figure S1: a column for each noise level, and a row for each named measure."""
    figure, panels = new_panels(len(levels) * len(names), per_row=len(levels), height=1.9)
    cases = [(name, level, judged[name]) for name in names for level, judged in levels.items()]
    for axes, (name, level, own) in zip(panels, cases, strict=True):
        edges = bin_edges(np.concatenate([each[name].uncertainty for each in levels.values()]), 20)
        for label, rows, colour in ("right", own.correct, BLUE), ("wrong", ~own.correct, RED):
            shares = np.histogram(own.uncertainty[rows], edges)[0] / max(rows.sum(), 1)
            axes.stairs(shares, edges, fill=True, color=colour, alpha=0.5, label=label)
        axes.set_title(f"a = {level:g}, t = {own.summary()['welch_t']:.1f}", fontsize=9)
        axes.set_yticks([])
        axes.set_ylabel("" if level else name.replace(", ", "\n"), fontsize=9)
    add_legend(panels[0])
    return figure


def curves_by_level(
    summaries: dict[float, dict[str, dict[str, float]]], names: list[str], metrics: dict[str, str], axis: str
) -> Figure:
    """A panel for each metric and its label, with a line for each named model, from level -> model -> metric."""
    figure, panels = new_panels(len(metrics), height=2.9)
    for axes, (metric, label) in zip(panels, metrics.items(), strict=True):
        for name in names:
            values = [own[name][metric] for own in summaries.values()]
            model_line(axes, name, np.array(list(summaries)), np.array(values), "o")
        axes.set(xlabel=axis, ylabel=label)
    add_legend(panels[0])
    return figure
