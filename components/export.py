"""Exports the model for serving."""

from cganuc_tf.components.artifact_types import Model, SavedModel
from cganuc_tf.components.spec import Input, Output, component


@component
def export(model: Input[Model], saved_model: Output[SavedModel]) -> None:
    from cganuc_tf.saving import load_predictor
    from cganuc_tf.serving import export_predictor

    export_predictor(load_predictor(model.path), saved_model.path)
