"""What goes into every evaluation, what comes out, and the files that it becomes."""

import base64
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from cganuc_tf.errors import UserError
from cganuc_tf.evaluation import events, plots
from cganuc_tf.evaluation.comparison import Estimate, Scoreboard
from cganuc_tf.evaluation.sections import Plot, Section
from cganuc_tf.evaluation.verdict import MODEL, Verdict


@dataclass(frozen=True)
class RunFacts:
    """What the report says about a run besides its scores.

    Attributes:
        title: The page's heading.
        facts: Data, split dates, last training date and the like.
        notes: Warnings, shown under the verdict.
        settings: A flat dictionary of hyperparameters.
        curves: Stage, such as "gan" -> tag, such as "validation/crps" -> (step, value) pairs.
    """

    title: str
    facts: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, dict[str, list[tuple[int, float]]]] = field(default_factory=dict)


def usable_models(predictions: dict[str, np.ndarray], run: RunFacts) -> tuple[dict[str, np.ndarray], RunFacts]:
    """Puts the model under test first, and leaves out, with a note, baselines whose training diverged."""
    if not len(predictions[MODEL]):
        raise UserError("No held-out rows are left to score. Hold out more of the data.")
    diverged = [name for name, values in predictions.items() if not np.isfinite(values).all()]
    if MODEL in diverged:
        raise UserError(
            "Training diverged: the model's predictions are not finite. Lower the learning rate, or try another seed."
        )
    notes = [f"The baseline {name} is left out: its predictions are not finite." for name in diverged]
    usable = {name: predictions[name] for name in [MODEL, *predictions] if name not in diverged}
    return usable, replace(run, notes=[*run.notes, *notes])


def score_metrics(scoreboard: Scoreboard, differences: Scoreboard) -> dict[str, Any]:
    """The `models`, `intervals` and `differences` of metrics.json. What is not a number is left out."""

    def each(board: Scoreboard, part: Callable[[Estimate], Any]) -> dict[str, Any]:
        return {name: {metric: part(score) for metric, score in own.items()} for name, own in board.items()}

    metrics = {
        "models": each(scoreboard, lambda score: score.value),
        "intervals": each(scoreboard, lambda score: [score.low, score.high]),
        "differences": each(differences, asdict),
    }
    return finite_only(metrics)


def finite_only(values: dict[str, Any]) -> dict[str, Any]:
    """Leaves out, at any depth, the numbers and intervals that strict JSON cannot hold."""

    def is_finite(value: Any) -> bool:
        return (
            all(map(is_finite, value))
            if isinstance(value, list)
            else not isinstance(value, float) or np.isfinite(value)
        )

    return {key: finite_only(own) if isinstance(own, dict) else own for key, own in values.items() if is_finite(own)}


def write_page(folder: Path, run: RunFacts, sections: list[Section], verdict: Verdict | None = None) -> None:
    """Writes report.html. A study of many models has no verdict."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    template = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    page = environment.from_string(template).render(run=run, verdict=verdict, sections=sections, model=MODEL)
    (folder / "report.html").write_text(page, encoding="utf-8")


class Evaluation:
    """A model's verdict, scores and report.

    Attributes:
        verdict: Whether it passed, and why not.
        metrics: The content of metrics.json.
        sections: The report's body. Append to it to report more.
        histograms: TensorBoard tag -> the values of steps 1, 2 and so on.
        run: The facts of the run.
    """

    def __init__(
        self,
        verdict: Verdict,
        scores: dict[str, Any],
        sections: list[Section],
        histograms: dict[str, list[np.ndarray]],
        run: RunFacts,
    ) -> None:
        self.verdict, self.sections, self.histograms, self.run = verdict, sections, histograms, run
        self.metrics = {
            "verdict": {"passed": verdict.passed, **asdict(verdict)},
            **finite_only(scores),
            "notes": run.notes,
        }

    def write(self, folder: str | Path) -> None:
        """Writes metrics.json, report.html and tensorboard/ into a folder, which is made if need be."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        metrics = json.dumps(self.metrics, indent=2, allow_nan=False)
        (folder / "metrics.json").write_text(metrics + "\n", encoding="utf-8")
        sections = self.sections + self._training_sections()
        write_page(folder, self.run, sections, self.verdict)
        self._write_events(folder / "tensorboard", sections)

    def _training_sections(self) -> list[Section]:
        curves = [
            Plot(f"training/{stage}", f"Stage {stage}, by training step.", plots.training_curves(stage, tags))
            for stage, tags in self.run.curves.items()
            if any(tags.values())
        ]
        return [Section("Training", curves)] if curves else []

    def _write_events(self, folder: Path, sections: list[Section]) -> None:
        summaries = [(0, events.hyperparameters(self.run.settings))]
        for name, own in self.metrics["models"].items():
            summaries += [(0, events.scalar(f"test/{name}/{metric}", own[metric])) for metric in own]
        for section in sections:
            summaries += [(0, events.image(f"plots/{plot.tag}", plot.png)) for plot in section.plots]
        for tag, steps in self.histograms.items():
            summaries += [(step, events.histogram(tag, values)) for step, values in enumerate(steps, 1)]
        events.write_run(folder, summaries)
        for stage, tags in self.run.curves.items():
            points = [(step, events.scalar(tag, value)) for tag in tags for step, value in tags[tag]]
            events.write_run(folder / stage, points)
