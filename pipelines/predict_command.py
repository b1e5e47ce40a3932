"""`cganuc predict`: answers for a new file with a trained model."""

import logging
import sys
from collections.abc import Iterator
from pathlib import Path

from absl import flags

from cganuc_tf.errors import UserError
from cganuc_tf.limits import MAX_DRAWS_PER_ROW
from cganuc_tf.model_manifest import find_model_directory
from cganuc_tf.pipelines.arguments import DATA, SEED, TEXT, Arguments, Flag
from cganuc_tf.pipelines.kinds import checked_kind, kind_flags
from cganuc_tf.verdict_warnings import find_verdict_warnings

FLAGS = {
    "Flags": {
        "model": Flag(TEXT, None, "A run's --out, or its model/"),
        **DATA,
        "output": Flag(TEXT, None, "The .csv, .tsv or .parquet file to write. Without it, CSV is printed"),
        "draws": Flag(
            flags.IntegerParser(1, MAX_DRAWS_PER_ROW),
            None,
            "Draws for each row; at least 100 are used, and 1,000 for prices",
        ),
        **SEED,
    },
    **kind_flags("predict"),
}

logger = logging.getLogger(__name__)


def main(arguments: Arguments) -> None:
    if not arguments.model or not arguments.data:
        raise UserError("predict needs --model DIR and --data PATH.")
    for flag in ("model", "data"):
        if not Path(getattr(arguments, flag)).exists():
            raise UserError(f"{getattr(arguments, flag)} does not exist. Check --{flag}.")
    output = Path(arguments.output) if arguments.output else None
    if output and output.exists() and output.samefile(arguments.data):
        raise UserError(f"--output {output} is the file being read. Choose another name.")
    if output and ".cganuc" in output.resolve().parts:
        raise UserError(f"--output {output} is an output of a run. Choose another name.")
    from cganuc_tf.data.files import is_parquet
    from cganuc_tf.data.prediction_files import check_output_path, write_predictions
    from cganuc_tf.data.spreadsheet import write_csv_batches

    if output and is_parquet(output) and Path(arguments.data).resolve() in output.resolve().parents:
        raise UserError(f"--output {output} would be a part of the table being read. Choose another name.")
    if output:
        check_output_path(output)
    model_directory = find_model_directory(Path(arguments.model))
    from cganuc_tf.saving import load_predictor

    predictor = load_predictor(model_directory)
    for message in find_verdict_warnings(model_directory):
        logger.warning("Warning: %s", message)
    kind = "stock" if predictor.coding.kind == "prices" else predictor.coding.kind
    answers = checked_kind(kind, "predict", arguments).predict(predictor, arguments)
    batches = answers if isinstance(answers, Iterator) else [answers]
    if output:
        logger.info("Wrote %s row(s) to %s", f"{write_predictions(batches, output):,}", output)
    elif kind != "stock":  # a forecast is printed as a table
        write_csv_batches(batches, sys.stdout)
