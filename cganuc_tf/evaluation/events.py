"""TensorBoard event files from protocol buffers. TensorBoard's own writers would import TensorFlow."""

import struct
import time
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from cganuc_tf.evaluation import plots

MOST_HISTOGRAM_VALUES = 200_000


def scalar(tag: str, value: float) -> Summary:
    """One point of a curve."""
    return Summary(value=[Summary.Value(tag=tag, simple_value=float(value))])


def image(tag: str, png: bytes) -> Summary:
    """A picture."""
    width, height = struct.unpack(">II", png[16:24])
    picture = Summary.Image(width=width, height=height, colorspace=4, encoded_image_string=png)
    return Summary(value=[Summary.Value(tag=tag, image=picture)])


def histogram(tag: str, values: np.ndarray) -> Summary:
    """The finite values of a `[rows, ...]` array, thinned to every so many rows if it is large."""
    thinned = values[:: 1 + values.size // MOST_HISTOGRAM_VALUES].astype(np.float64)
    finite = thinned[np.isfinite(thinned)]
    counts, edges = np.histogram(finite, plots.bin_edges(finite, 60))
    buckets = HistogramProto(
        min=edges[0],
        max=edges[-1],
        num=finite.size,
        sum=finite.sum(),
        sum_squares=finite @ finite,
        bucket_limit=edges[1:].tolist(),
        bucket=counts.tolist(),
    )
    return Summary(value=[Summary.Value(tag=tag, histo=buckets)])


def hyperparameters(settings: dict[str, Any]) -> Summary:
    """A session of the hparams plugin, which takes numbers, booleans and text only."""
    return hparams_pb(
        {name: value if isinstance(value, int | float) else str(value) for name, value in settings.items()}
    )


def write_run(folder: Path, summaries: list[tuple[int, Summary]]) -> None:
    """Writes (step, summary) pairs as one TensorBoard run, replacing any that was written there before."""
    folder.mkdir(parents=True, exist_ok=True)
    now = time.time()
    with (folder / "events.out.tfevents.0.cganuc").open("wb") as file:
        records = RecordWriter(file)
        records.write(Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
        for step, summary in summaries:
            records.write(Event(wall_time=now, step=int(step), summary=summary).SerializeToString())
