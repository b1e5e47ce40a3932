"""The kinds of folder that the steps pass to one another."""

from cganuc_tf.components.spec import Artifact


class PriceData(Artifact):
    """`closes.parquet`, `split.json`, `schema.json` and `statistics.json`."""


class MarketData(Artifact):
    """`closes.parquet` of one symbol or many, `schema.json` and `statistics.json`."""


class KnownPrices(Artifact):
    """Those closes up to some date. Newer prices leave it the same, and so what was made from it."""

    known_by_content = True


class PeriodForecasts(Artifact):
    """`forecasts.parquet`: a row of summaries and scores for each model, symbol and date."""


class TableData(Artifact):
    """A Parquet file for each part, `schema.json` and `statistics.json`; and for a large table, `streamed/`."""


class Features(Artifact):
    """The coding and the frozen feature network, `gan_examples.npz` and `history.json`."""


class Model(Artifact):
    """What `cganuc_tf.load` opens."""


class TrainingHistory(Artifact):
    """`history.json`: curves and notes."""


class BaselinePredictions(Artifact):
    """`predictions.npz`: each baseline's draws or probabilities for the held-out rows."""


class Report(Artifact):
    """`report.html`, `metrics.json`, `predictions.csv`, `tensorboard/`, and for prices `forecast.csv`."""


class SavedModel(Artifact):
    """The exported model, which runs with TensorFlow alone."""
