"""cGAN-UC: predictive distributions and uncertainty from a conditional GAN.

Names load on first use, so that what needs no TensorFlow never waits for it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cganuc_tf.data.market import read_market
    from cganuc_tf.data.prices import read_prices
    from cganuc_tf.data.tables import read_table
    from cganuc_tf.distribution import PredictiveDistribution
    from cganuc_tf.errors import UserError
    from cganuc_tf.estimators import CGANClassifier, CGANRegressor, crps_scorer
    from cganuc_tf.forecaster import ReturnForecaster
    from cganuc_tf.loading import load

_MODULES = {
    "CGANClassifier": "estimators",
    "CGANRegressor": "estimators",
    "PredictiveDistribution": "distribution",
    "ReturnForecaster": "forecaster",
    "UserError": "errors",
    "crps_scorer": "estimators",
    "load": "loading",
    "read_market": "data.market",
    "read_prices": "data.prices",
    "read_table": "data.tables",
}
__all__ = [
    "CGANClassifier",
    "CGANRegressor",
    "PredictiveDistribution",
    "ReturnForecaster",
    "UserError",
    "crps_scorer",
    "load",
    "read_market",
    "read_prices",
    "read_table",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
