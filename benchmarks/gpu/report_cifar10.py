"""Scores the predictions of `train_densenet` and `train_gans`, and prints Markdown tables. Needs the project."""

import argparse
from pathlib import Path

import numpy as np
from scipy import special

from cganuc_tf.evaluation import scores
from cganuc_tf.evaluation.comparison import Bootstrap
from cganuc_tf.evaluation.error_finding import Judged

SOFTMAX_ENTROPY = "softmax, entropy"
CLASSIFICATION_LOSS = "softmax, classification loss"
FORMATS = {"accuracy": ".2%", "nll": ".3f", "ece": ".3f", "error_auroc": ".3f", "welch_t": ".1f", "uncertainty": ".3f"}

type Results = dict[str, list[Judged]]  # by model and uncertainty measure, then by perturbation


def read_results(directory: Path, labels: np.ndarray) -> Results:
    softmax = special.softmax(np.load(directory / "test_logits.npy"), axis=1)
    measures = {
        SOFTMAX_ENTROPY: (softmax, scores.entropy(softmax)),
        CLASSIFICATION_LOSS: (softmax, -np.log(softmax.max(axis=1))),
    }
    for path in sorted(directory.glob("gan_*.npz")):
        with np.load(path) as summaries:
            measures[f"{path.stem}, entropy"] = summaries["probabilities"], summaries["uncertainty"]
            measures[f"{path.stem}, relative entropy"] = summaries["probabilities"], summaries["relative_entropy"]
    slices = [slice(start, start + len(labels)) for start in range(0, len(softmax), len(labels))]
    return {
        name: [Judged.of(probabilities[rows], labels, uncertainty[rows]) for rows in slices]
        for name, (probabilities, uncertainty) in measures.items()
    }


def print_table(title: str, perturbations: list[str], cells_by_name: dict[str, list[str]]) -> None:
    rows = [[title, *perturbations], ["---"] * (1 + len(perturbations))]
    rows += [[name, *cells] for name, cells in cells_by_name.items()]
    print("\n".join(f"| {' | '.join(row)} |" for row in rows), end="\n\n")


def format_differences(results: list[Judged], baselines: list[Judged], metric: str) -> list[str]:
    """Formats `metric` of `results` minus that of `baselines`, with a paired 95% interval for each perturbation."""
    bootstrap = Bootstrap(len(results[0].correct))
    differences = (
        bootstrap.difference(result.by_row()[metric], baseline.by_row()[metric])
        for result, baseline in zip(results, baselines, strict=True)
    )
    return [f"{estimate.value:+.4f} ({estimate.low:+.4f} to {estimate.high:+.4f})" for estimate in differences]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export_directory", type=Path)
    parser.add_argument("output_directory", type=Path)
    arguments = parser.parse_args()
    with np.load(arguments.export_directory / "cifar10" / "test_labels.npz") as archive:
        perturbations = archive["perturbations"].tolist()
        results = read_results(arguments.output_directory, archive["labels"])
    summaries = {name: [result.summary() for result in row] for name, row in results.items()}
    for metric, style in FORMATS.items():
        cells = {name: [format(summary[metric], style) for summary in row] for name, row in summaries.items()}
        print_table(metric, perturbations, cells)
    gan_names = [name for name in results if name not in (SOFTMAX_ENTROPY, CLASSIFICATION_LOSS)]
    for metric in "accuracy", "error_auroc":
        cells = {name: format_differences(results[name], results[CLASSIFICATION_LOSS], metric) for name in gan_names}
        print_table(f"{metric} minus that of {CLASSIFICATION_LOSS}", perturbations, cells)


if __name__ == "__main__":
    main()
