"""The paper's experiments on images: noise (section A) and interpolation (section B)."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.text.summary_v2 import text_pb

from cganuc_tf.evaluation import events, image_plots
from cganuc_tf.evaluation.comparison import Bootstrap, Estimate
from cganuc_tf.evaluation.error_finding import Judged
from cganuc_tf.evaluation.result import Evaluation, finite_only
from cganuc_tf.evaluation.sections import HEADINGS, Cell, Plot, Section, Table, estimate_cell
from cganuc_tf.evaluation.verdict import MODEL

# A name alone ranks by the entropy of that model's probabilities. These two are the paper's measures.
RELATIVE_ENTROPY, CLASSIFICATION_LOSS = f"{MODEL}, relative entropy", "softmax, classification loss"
LABELS = {"accuracy": "Accuracy", "uncertainty": "Mean uncertainty", "welch_t": "Welch's t"} | HEADINGS
STYLES = {"accuracy": ".1%", "welch_t": ".1f"}

type Levels = dict[float, dict[str, Judged]]  # level -> model and measure -> answers


class Experiments:
    """Adds the experiments to an evaluation's report and metrics, and keeps their numbers for TensorBoard."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self.summaries: list[tuple[int, Summary]] = []

    def add_noise(self, levels: Levels) -> None:
        """Figure S1, the scores at each level, and paired differences averaged over the levels above 0."""
        summaries, models = self._summarise("noise", levels)
        histograms = image_plots.uncertainty_histograms(levels, [MODEL, RELATIVE_ENTROPY, CLASSIFICATION_LOSS])
        curves = image_plots.curves_by_level(summaries, models, _labels("accuracy", "ece", "error_auroc"), "Noise a")
        plots = [
            Plot(
                "noise/histograms",
                f"Figure S1 on {_rows(levels):,} test images, each (1 - a) X + a U with U uniform noise. "
                "The paper has t = 10.5 at a = 0.4. No model was trained on such noise.",
                histograms,
            ),
            Plot("noise/scores", "A model that knows its limits keeps its ECE low as its accuracy falls.", curves),
        ]
        tables = [
            *(_table(summaries, metric, "a", list(levels[0])) for metric in ("welch_t", "error_auroc")),
            *(_table(summaries, metric, "a", models) for metric in ("accuracy", "ece")),
            self._average_differences(levels),
        ]
        self._add_section(Section("Noisy images", plots, tables), "noise")

    def add_interpolation(self, levels: Levels) -> None:
        """Figure S2."""
        summaries, models = self._summarise("interpolation", levels)
        curves = image_plots.curves_by_level(summaries, models, _labels("accuracy", "uncertainty"), "Interpolation b")
        caption = (
            f"Figure S2 on {_rows(levels):,} test images, each (1 - b) X + b X' with X' of another class. "
            "The class of X counts as right, and uncertainty is entropy."
        )
        tables = [_table(summaries, "accuracy", "b", models), _table(summaries, "uncertainty", "b", list(levels[0]))]
        self._add_section(Section("Interpolated images", [Plot("interpolation", caption, curves)], tables), "blend")

    def write_events(self, folder: Path) -> None:
        """A TensorBoard run whose steps are the levels in hundredths."""
        if self.summaries:
            events.write_run(folder, self.summaries)

    def _summarise(self, experiment: str, levels: Levels) -> tuple[dict[float, Any], list[str]]:
        summaries = {level: {name: own.summary() for name, own in each.items()} for level, each in levels.items()}
        plain = {f"{level:g}": finite_only(each) for level, each in summaries.items()}
        self.evaluation.metrics[experiment] = {"rows": _rows(levels), "levels": plain}
        self.summaries += [
            (round(100 * level), events.scalar(f"{experiment}/{name}/{metric}", value))
            for level, each in summaries.items()
            for name, own in finite_only(each).items()
            for metric, value in own.items()
        ]
        return summaries, [name for name in levels[0] if name not in (RELATIVE_ENTROPY, CLASSIFICATION_LOSS)]

    def _average_differences(self, levels: Levels) -> Table:
        averages = {}
        for name in levels[0]:
            by_level = [each[name].by_row() for level, each in levels.items() if level]
            averages[name] = {metric: np.mean([own[metric] for own in by_level], axis=0) for metric in by_level[0]}
        bootstrap, own = Bootstrap(_rows(levels)), averages.pop(MODEL)
        differences = {
            name: {metric: bootstrap.difference(own[metric], rows) for metric, rows in other.items()}
            for name, other in averages.items()
        }
        self.evaluation.metrics["noise"]["average_differences"] = finite_only(
            {name: {metric: asdict(gap) for metric, gap in gaps.items()} for name, gaps in differences.items()}
        )

        def cell(metric: str, gap: Estimate) -> Cell:
            is_better = (gap.value > 0) == (metric in ("accuracy", "error_auroc"))
            return estimate_cell(gap, "+.3f", ("good" if is_better else "bad") if gap.low * gap.high > 0 else "")

        rows = [[Cell(name), *(cell(*each) for each in gaps.items())] for name, gaps in differences.items()]
        caption = f"{MODEL} less each other, averaged over a = 0.1 to 0.4, with paired 95% intervals."
        return Table(caption, ["", *_labels(*own).values()], rows)

    def _add_section(self, section: Section, tag: str) -> None:
        self.evaluation.sections.append(section)
        self.summaries.append((0, text_pb(f"tables/{tag}", "\n\n".join(map(_markdown, section.tables)))))


def _rows(levels: Levels) -> int:
    return len(levels[0][MODEL].correct)


def _labels(*metrics: str) -> dict[str, str]:
    return {metric: LABELS[metric] for metric in metrics}


def _table(summaries: dict[float, Any], metric: str, letter: str, names: list[str]) -> Table:
    style = STYLES.get(metric, ".3f")
    rows = [
        [Cell(name), *(estimate_cell(Estimate(each[name][metric]), style) for each in summaries.values())]
        for name in names
    ]
    return Table(f"{LABELS[metric]} by {letter}.", ["", *(f"{level:g}" for level in summaries)], rows)


def _markdown(table: Table) -> str:
    cells = [[f"{cell.text} {cell.detail and f'({cell.detail})'}" for cell in row] for row in table.rows]
    lines = [table.header, ["---"] * len(table.header), *cells]
    return "\n".join([table.caption, "", *(f"| {' | '.join(line)} |" for line in lines)])
