"""The report's figures. Each is built on its own `Figure`, so matplotlib's global state is left alone."""

import numpy as np
import pandas as pd
from matplotlib import dates as matplotlib_dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from cganuc_tf.evaluation import scores
from cganuc_tf.evaluation.comparison import Estimate, share_estimate
from cganuc_tf.evaluation.verdict import CLIMATOLOGY, MODEL

BLUE, ORANGE, GREEN, RED, GREY, INK = "#1f63b5", "#dd8420", "#2f9478", "#c4372d", "#8c949e", "#20262e"
MODEL_COLOURS = {MODEL: BLUE, CLIMATOLOGY: GREY, "garch": ORANGE, "boosting": ORANGE, "no_gan": ORANGE}
BANDS = {"98%": (1, 99, 0.12), "90%": (5, 95, 0.2), "50%": (25, 75, 0.35)}  # percentiles and opacity
MOST_CURVE_POINTS = 1000


def new_panels(count: int, per_row: int = 3, height: float = 3.3) -> tuple[Figure, list[Axes]]:
    columns = min(count, per_row)
    rows = -(-count // columns)
    figure = Figure(figsize=(9.6, height * rows), dpi=120, layout="tight")
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GREY)
        axes.tick_params(labelsize=9, color=GREY)
        axes.locator_params(nbins=5)
        axes.grid(color="#eceff2")
        axes.set_axisbelow(True)
    return figure, panels


def model_line(axes: Axes, name: str, x: np.ndarray, y: np.ndarray, marker: str = "") -> None:
    colour, weight = MODEL_COLOURS.get(name, GREEN), 2.2 if name == MODEL else 1.3
    axes.plot(x, y, label=name, color=colour, linewidth=weight, zorder=2 + weight, marker=marker, markersize=4)


def add_legend(axes: Axes, location: str = "best", columns: int = 1) -> None:
    axes.legend(frameon=False, fontsize=9, loc=location, ncols=columns)  # type: ignore[call-overload]


def _percent_axes(axes: Axes, which: str) -> None:
    for letter in which:
        getattr(axes, f"{letter}axis").set_major_formatter(lambda share, _: f"{round(100 * share, 6) + 0:g}%")


def _date_axis(axes: Axes) -> None:
    locator = matplotlib_dates.AutoDateLocator(minticks=3, maxticks=10)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(matplotlib_dates.ConciseDateFormatter(locator))


def _most_certain_first(uncertainty: np.ndarray, values: np.ndarray) -> np.ndarray:
    # Ties are broken at random, or the order of the file would pass for skill.
    return values[np.lexsort([np.random.default_rng(0).random(len(values)), uncertainty])]


def _kept_curves(axes: Axes, ranked: dict[str, tuple[np.ndarray, np.ndarray]], measure: str) -> None:
    for name, (uncertainty, values) in ranked.items():
        kept = np.unique(np.ceil(np.linspace(0.05, 1, 96) * len(values)).astype(int))
        totals = _most_certain_first(uncertainty, values).cumsum()
        model_line(axes, name, kept / len(values), totals[kept - 1] / kept)
    axes.set(xlabel="Share of rows kept, most certain first", ylabel=measure)
    _percent_axes(axes, "x")
    add_legend(axes)


def bin_edges(values: np.ndarray, n_bins: int, trim: float = 0.0) -> np.ndarray:
    """Histogram edges for finite values less a share of each tail; they hold for constant values too."""
    low, high = np.quantile(values.astype(np.float64), [trim, 1 - trim]) if values.size else (0.0, 0.0)
    margin = 0 if high - low > 1e-12 * abs(high) else max(0.5, 1e-6 * abs(high))
    return np.linspace(low - margin, high + margin, n_bins + 1)


def outlook_fan(closes: pd.Series, outlook: pd.DataFrame) -> Figure:
    """The latest closes, and the bands of the `price_q01` to `price_q99` columns that follow them."""
    figure, (axes,) = new_panels(1, height=3.6)
    recent = closes.iloc[-max(40, 3 * len(outlook)) :]
    past = pd.DatetimeIndex(recent.index).tz_localize(None)
    days = past[-1:].append(pd.DatetimeIndex(outlook["date"]).tz_localize(None))

    def path(percentile: int) -> np.ndarray:
        return np.r_[recent.iloc[-1], outlook[f"price_q{percentile:02}"]]

    axes.plot(past, recent.to_numpy(), color=INK, linewidth=1.4, label="close")
    axes.plot(days, path(50), color=BLUE, label="median")
    for label, (low, high, opacity) in BANDS.items():
        axes.fill_between(days, path(low), path(high), color=BLUE, alpha=opacity, linewidth=0, label=label)
    axes.set_ylabel("Price")
    _date_axis(axes)
    add_legend(axes, columns=5)
    return figure


def held_out_fan(dates: pd.DatetimeIndex, draws: np.ndarray, actual: np.ndarray) -> Figure:
    """Bands of `[rows, draws]` returns against the `[rows]` outcomes."""
    figure, (axes,) = new_panels(1, height=3.6)
    q05, q25, q75, q95 = scores.quantiles(draws, [0.05, 0.25, 0.75, 0.95])
    axes.fill_between(dates, q05, q95, color=BLUE, alpha=0.2, linewidth=0, label="90%")
    axes.fill_between(dates, q25, q75, color=BLUE, alpha=0.35, linewidth=0, label="50%")
    outside, size = (actual < q05) | (actual > q95), 2.0 if len(actual) > 300 else 5.0
    axes.plot(dates[~outside], actual[~outside], ".", color=INK, markersize=size, label="outcome")
    axes.plot(dates[outside], actual[outside], ".", color=RED, markersize=size * 1.6, label="outside 90%")
    axes.set_ylabel("Return")
    _percent_axes(axes, "y")
    _date_axis(axes)
    add_legend(axes, "upper left", columns=4)
    return figure


def running_gains(gains: pd.DataFrame) -> Figure:
    """The running sum of each baseline's column of score differences, by date."""
    figure, (axes,) = new_panels(1)
    for name, column in gains.items():
        model_line(axes, str(name), gains.index.to_numpy(), column.cumsum().to_numpy())
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.set_ylabel("CRPS gained")
    _date_axis(axes)
    add_legend(axes)
    return figure


def breaches(dates: pd.Series, returns: pd.Series, value_at_risk: pd.Series) -> Figure:
    """Returns by date, and the loss that they were rarely to pass."""
    figure, (axes,) = new_panels(1)
    beyond = -returns > value_at_risk
    axes.plot(dates[~beyond], returns[~beyond], ".", color=GREY, markersize=2, label="return")
    axes.plot(dates, -value_at_risk, color=BLUE, linewidth=0.9, label="value at risk")
    axes.plot(dates[beyond], returns[beyond], ".", color=RED, markersize=5, label="breach")
    _percent_axes(axes, "y")
    _date_axis(axes)
    add_legend(axes, "upper left", columns=3)
    return figure


def equity_curves(equity: pd.DataFrame, drawdown: pd.DataFrame) -> Figure:
    """Each strategy's column of equity over its fall from its peak."""
    figure, panels = new_panels(2, per_row=1, height=2.7)
    for axes, curves, label in zip(panels, (equity, drawdown), ("Equity", "Drawdown"), strict=True):
        for (name, curve), colour in zip(curves.items(), (INK, GREEN, BLUE, ORANGE), strict=True):
            axes.plot(curves.index, curve.to_numpy(), color=colour, linewidth=1.1, label=name)
        axes.set_ylabel(label)
        _date_axis(axes)
    if equity.max(axis=None) > 5 * equity.min(axis=None):
        panels[0].set_yscale("log")
        panels[0].yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        panels[0].yaxis.set_major_formatter("{x:g}")
        panels[0].minorticks_off()
    _percent_axes(panels[1], "y")
    add_legend(panels[0])
    return figure


def calibration(pits: dict[str, np.ndarray], effective_rows: float) -> Figure:
    """Coverage against level for each model's `[rows]` PIT values, and the histogram of the model's."""
    figure, (curve, histogram) = new_panels(2)
    levels = np.linspace(0, 1, 21)
    chance = [share_estimate(level, effective_rows) for level in levels]
    lows, highs = [share.low for share in chance], [share.high for share in chance]
    curve.fill_between(levels, lows - levels, highs - levels, color=GREY, alpha=0.15, linewidth=0)
    curve.axhline(0, color=INK, linewidth=0.8)
    gaps = {name: [scores.coverage(pit, level) for level in levels] - levels for name, pit in pits.items()}
    for name, gap in gaps.items():
        model_line(curve, name, levels, gap)
    # A badly calibrated baseline may leave the panel, so that it cannot flatten the model's line.
    reach = 1.5 * max(np.abs(gaps[MODEL]).max(), (highs - levels).max(), 0.05)
    curve.set(ylim=(-reach, reach), xlabel="Level of the central interval", ylabel="Coverage less level")
    _percent_axes(curve, "xy")
    add_legend(curve)
    histogram.hist(pits[MODEL], bins=10, range=(0, 1), density=True, color=BLUE, alpha=0.75, rwidth=0.94)
    histogram.axhline(1, color=INK, linewidth=0.8)
    histogram.set(xlabel=f"Rank of the outcome among the draws of {MODEL}", ylabel="Density")
    return figure


def error_by_uncertainty(ranked: dict[str, tuple[np.ndarray, np.ndarray]]) -> Figure:
    """Error in fifths of the rows and in the share kept, from each model's `[rows]` uncertainty and error."""
    figure, (fifths, kept) = new_panels(2)
    for name, (uncertainty, errors) in ranked.items():
        parts = np.array_split(_most_certain_first(uncertainty, errors), min(5, len(errors)))
        model_line(fifths, name, np.arange(len(parts)) + 1, np.array([part.mean() for part in parts]), "o")
    fifths.set(xlabel="Fifth of the rows, most certain first", ylabel="Mean absolute error", xticks=range(1, 6))
    _kept_curves(kept, ranked, "Mean absolute error")
    return figure


def example_densities(draws: np.ndarray, actual: np.ndarray, uncertainty: np.ndarray, target: str) -> Figure:
    """The `[rows, draws]` of six rows that span the range of `[rows]` uncertainty, with their outcomes."""
    ranks = np.unique(np.linspace(0.02, 0.98, 6) * len(actual) // 1).astype(int)
    figure, panels = new_panels(len(ranks), height=2.2)
    for axes, rank, row in zip(panels, ranks, np.argsort(uncertainty)[ranks], strict=True):
        edges = bin_edges(draws[row], 40, trim=0.002)
        axes.stairs(np.histogram(draws[row], edges)[0], edges, fill=True, color=BLUE, alpha=0.7)
        axes.axvline(actual[row], color=RED)
        axes.set_title(f"More uncertain than {rank / len(actual):.0%} of rows", fontsize=9)
        axes.set_xlabel(_shortened(target), fontsize=9, parse_math=False)
        axes.set_yticks([])
    return figure


def slice_intervals(slices: list[tuple[str, float, Estimate]], measure: str) -> Figure:
    """One line for each label, expected share and observed share."""
    figure, (axes,) = new_panels(1, height=0.9 + 0.21 * len(slices))
    expected, observed, low, high = np.array([(share, seen.value, seen.low, seen.high) for _, share, seen in slices]).T
    lines, colours = np.arange(len(slices)), np.where((low <= expected) & (expected <= high), BLUE, RED)
    axes.hlines(lines, low, high, colors=colours.tolist())
    axes.scatter(observed, lines, c=colours, s=18)
    axes.scatter(expected, lines, c=INK, marker="|", s=90)
    axes.set_yticks(lines, [_shortened(label) for label, _, _ in slices], parse_math=False)
    axes.set(xlabel=measure, ylim=(len(slices) - 0.5, -0.5))
    _percent_axes(axes, "x")
    return figure


def _shortened(label: str) -> str:
    line = " ".join(label.split())
    return line if len(line) <= 44 else f"{line[:20]}\N{HORIZONTAL ELLIPSIS}{line[-23:]}"


def reliability(answers: dict[str, tuple[np.ndarray, np.ndarray]]) -> Figure:
    """Accuracy against confidence, from each model's `[rows]` confidence and correctness."""
    figure, (curve, histogram) = new_panels(2)
    for name, (confidence, correct) in answers.items():
        bins = pd.DataFrame({"confidence": confidence, "accuracy": correct}).groupby(scores.confidence_bins(confidence))
        means = bins.mean()[bins.size() >= min(10, bins.size().max())]
        model_line(curve, name, means["confidence"].to_numpy(), means["accuracy"].to_numpy(), "o")
    lowest = min(confidence.min() for confidence, _ in answers.values())
    curve.plot([lowest, 1], [lowest, 1], color=INK, linewidth=0.8)
    curve.set(xlabel="Confidence", ylabel="Accuracy")
    _percent_axes(curve, "xy")
    add_legend(curve)
    histogram.hist(np.minimum(answers[MODEL][0], 1), 15, range=(0, 1), color=BLUE, alpha=0.75, rwidth=0.94)
    histogram.set(xlabel=f"Confidence of {MODEL}", ylabel="Rows")
    _percent_axes(histogram, "x")
    return figure


def right_and_wrong(ranked: dict[str, tuple[np.ndarray, np.ndarray]]) -> Figure:
    """Accuracy in the share kept, and the model's doubt, from `[rows]` uncertainty and correctness."""
    figure, (kept, histogram) = new_panels(2)
    _kept_curves(kept, ranked, "Accuracy")
    _percent_axes(kept, "y")
    uncertainty, correct = ranked[MODEL]
    edges = bin_edges(uncertainty[np.isfinite(uncertainty)], 25)
    for label, rows, colour in ("right", correct, BLUE), ("wrong", ~correct, RED):
        shares = np.histogram(uncertainty[rows], edges)[0] / max(rows.sum(), 1)
        histogram.stairs(shares, edges, fill=True, color=colour, alpha=0.5, label=f"{label} ({rows.sum():,})")
    histogram.set(xlabel=f"Uncertainty of {MODEL}", ylabel="Share of those answers")
    _percent_axes(histogram, "y")
    add_legend(histogram)
    return figure


def training_curves(stage: str, curves: dict[str, list[tuple[int, float]]]) -> Figure:
    """One panel for each metric, in which "train/loss" and "validation/loss" are two lines."""
    metrics: dict[str, dict[str, np.ndarray]] = {}
    for tag, points in curves.items():
        if points:
            split, _, metric = tag.rpartition("/")
            thinned = points[:: 1 + len(points) // MOST_CURVE_POINTS]
            metrics.setdefault(metric, {})[split or metric] = np.array(thinned, np.float64).T
    figure, panels = new_panels(len(metrics), per_row=2 if len(metrics) == 4 else 3, height=2.3)
    for axes, (metric, splits) in zip(panels, metrics.items(), strict=True):
        for split, (steps, values) in splits.items():
            colour, marker = ORANGE if split == "validation" else BLUE, "o" if len(steps) == 1 else ""
            axes.plot(steps, values, color=colour, marker=marker, linewidth=1.2, label=split)
        axes.set_title(f"{stage}: {metric}".replace("_", " "), fontsize=10, parse_math=False)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        add_legend(axes)
    return figure
