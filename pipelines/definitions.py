"""What every training pipeline ends with: the export, and the files that a run delivers."""

from cganuc_tf.components.export import export
from cganuc_tf.pipelines.graph import Pipeline, Step, StepOutput

REPORT_FILES = ("report.html", "metrics.json", "predictions.csv", "tensorboard")


def delivering(name: str, steps: list[Step], model: StepOutput, more_files: tuple[str, ...] = ()) -> Pipeline:
    """Adds the export, and publishes the model and the report. `steps` run from ingest to evaluate."""
    exported, data, report = (
        Step("export", export, model=model),
        steps[0].output("data"),
        steps[-1].output("report"),
    )
    publish = {
        **{file: report / file for file in (*REPORT_FILES, *more_files)},
        **{file: data / file for file in ("schema.json", "statistics.json")},
        "model": model,
        "saved_model": exported.output("saved_model"),
    }
    return Pipeline(name, [*steps, exported], publish, verdict=report / "metrics.json")
