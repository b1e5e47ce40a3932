"""Trains a table model again on all its rows, if the scored model never saw the latest ones."""

import logging
import shutil
import tempfile
from pathlib import Path

from cganuc_tf.components.artifact_types import Model, TableData
from cganuc_tf.components.gan_train import add_conformal_scores
from cganuc_tf.components.spec import Input, Output, Source, component
from cganuc_tf.data.options import TableOptions
from cganuc_tf.folders import read_json
from cganuc_tf.recipes import Recipe

logger = logging.getLogger(__name__)


@component
def refit_table(
    source: Input[Source],
    data: Input[TableData],
    scored: Input[Model],
    model: Output[Model],
    *,
    options: TableOptions,
    recipe: Recipe,
    seed: int,
) -> None:
    """Passes the scored model on, unless its table was split by time."""
    if read_json(data.path / "schema.json")["split"] != "time":
        logger.info("  The scored model is delivered, since the split is not by time.")
        shutil.copytree(scored.path, model.path, dirs_exist_ok=True)
        return
    from cganuc_tf.coding.streamed_rows import read_training_table
    from cganuc_tf.data.table_ingest import ingest
    from cganuc_tf.predictor import train_predictor
    from cganuc_tf.saving import save_predictor
    from cganuc_tf.training.tables import train_table_features

    # Beside the output, since a streamed table's rows may not fit in the system's temporary directory.
    with tempfile.TemporaryDirectory(dir=model.path) as directory:
        dataset = ingest(source.path, "", options, seed, Path(directory), has_test_split=False)
        table, streamed = read_training_table(Path(directory))
        coding, trained = train_table_features(table, recipe.feature, seed, True, streamed)
    predictor, histories = train_predictor(coding, trained, recipe, seed, progress=True)
    for note in (note for history in histories.values() for note in history.notes):
        logger.warning("  Note: %s", note)
    save_predictor(predictor if options.conformal is None else add_conformal_scores(predictor, dataset), model.path)
