"""A model's answers as tables in the user's units: what is printed, and what the CSV files hold."""

import json

import numpy as np
import pandas as pd

from cganuc_tf.coding.tables import TableCoding
from cganuc_tf.conformal import conformal_interval, conformal_set
from cganuc_tf.predictor import Arrays, Predictor
from cganuc_tf.summaries import QUANTILE_NAMES


def number_columns(answers: Arrays, output: int) -> Arrays:
    """`mean`, `stddev`, `q01` to `q99` and `uncertainty` of one output, from `Predictor.summarise`."""
    return {
        "mean": answers["mean"][:, output],
        "stddev": answers["stddev"][:, output],
        **dict(zip(QUANTILE_NAMES, answers["quantiles"][:, :, output].T, strict=True)),
        "uncertainty": answers["uncertainty"][:, output],
    }


def class_columns(predictor: Predictor, answers: Arrays, conformal: float | None = None) -> Arrays:
    """The label, its probability, the uncertainties, and each class's probability."""
    classes, probabilities = predictor.coding.classes or [], answers["probabilities"]
    columns = {
        "label": np.array(classes, object)[probabilities.argmax(axis=1)],
        "probability": probabilities.max(axis=1),
        **{name: answers[name] for name in ("uncertainty", "relative_entropy", "model_share", "unfamiliar")},
        **{f"probability_{label}": column for label, column in zip(classes, probabilities.T, strict=True)},
    }
    if conformal is not None:
        sets = conformal_set(predictor, probabilities, conformal)
        columns["label_set"] = np.array(
            [json.dumps([classes[index] for index in np.flatnonzero(row)], ensure_ascii=False) for row in sets],
            object,
        )
    return columns


def table_answers(
    predictor: Predictor,
    frame: pd.DataFrame,
    seed: int = 0,
    conformal: float | None = None,
    n_draws: int | None = None,
) -> pd.DataFrame:
    """A row for each of the frame's. Several targets prefix their columns with their names."""
    coding = predictor.coding
    assert isinstance(coding, TableCoding)
    answers = predictor.summarise(coding.raw_inputs(frame), seed, n_draws)
    if coding.classes is not None:
        return pd.DataFrame(class_columns(predictor, answers, conformal), frame.index)
    ends = None if conformal is None else conformal_interval(predictor, answers, conformal)
    columns: Arrays = {}
    for output, target in enumerate(coding.target_names):
        own, share = number_columns(answers, output), answers["model_share"][:, output]
        own |= {
            "noise_stddev": own["stddev"] * np.sqrt(1 - share),
            "model_stddev": own["stddev"] * np.sqrt(share),
        }
        if ends is not None:
            own |= {"lower": ends[0][:, output], "upper": ends[1][:, output]}
        columns |= {target_column(coding, target, name): values for name, values in own.items()}
    return pd.DataFrame(columns | {"unfamiliar": answers["unfamiliar"]}, frame.index)


def target_column(coding: TableCoding, target: str, name: str) -> str:
    return f"{target}_{name}" if len(coding.target_names) > 1 else name
