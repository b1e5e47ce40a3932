"""Scores, checks and plots of one numeric target: what prices and tables have in common."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cganuc_tf.evaluation import plots, scores, verdict
from cganuc_tf.evaluation.bias import find_mean_bias
from cganuc_tf.evaluation.comparison import Bootstrap, Estimate, paired_differences
from cganuc_tf.evaluation.sections import Plot, Section, difference_table, score_table
from cganuc_tf.evaluation.verdict import CLIMATOLOGY, COVERAGE_LEVELS, MODEL


@dataclass(frozen=True)
class Forecast:
    """One model's draws reduced to `[rows]` arrays. A point forecast has no `pit`."""

    mean: np.ndarray
    stddev: np.ndarray
    absolute_error: np.ndarray
    crps: np.ndarray
    pit: np.ndarray | None

    @classmethod
    def from_draws(cls, draws: np.ndarray, actual: np.ndarray, is_stratified: bool = False) -> Forecast:
        """Reduces `[rows, draws]` against `[rows]` outcomes."""
        draws = np.ascontiguousarray(draws)
        mean = draws.mean(axis=1, dtype=np.float64)
        # A stream of its own: the ranks must not echo noise that was drawn from a small seed.
        pit = scores.pit(draws, actual, np.random.default_rng(0x917)) if draws.shape[1] > 1 else None
        stddev = draws.std(axis=1, dtype=np.float64)
        return cls(mean, stddev, np.abs(mean - actual), scores.crps(draws, actual, is_stratified), pit)


class ScoredTarget:
    """Every model's forecasts of one target.

    Args:
        draws: Model -> `[rows, draws]`, or their `Forecast`.
        actual: `[rows]`.
        uncertainty: `[rows]`, of the model under test.
        bootstrap: Gives the intervals.
    """

    def __init__(
        self,
        draws: Mapping[str, np.ndarray | Forecast],
        actual: np.ndarray,
        uncertainty: np.ndarray,
        bootstrap: Bootstrap,
    ) -> None:
        self.actual, self.uncertainty, self.bootstrap = actual, uncertainty, bootstrap
        self._draws = {name: own for name, own in draws.items() if not isinstance(own, Forecast)}
        self.forecasts = {
            name: own if isinstance(own, Forecast) else Forecast.from_draws(own, actual, name == MODEL)
            for name, own in draws.items()
        }
        self.pits = {name: own.pit for name, own in self.forecasts.items() if own.pit is not None}
        self.crps = {name: own.crps for name, own in self.forecasts.items()}
        self.scoreboard = {name: self._estimates(own) for name, own in self.forecasts.items()}
        self.scoreboard[MODEL]["entropy_error_correlation"] = bootstrap.correlation(
            uncertainty, self.forecasts[MODEL].absolute_error
        )
        losses = {
            name: {"crps": own.crps, "squared_error": own.absolute_error**2} for name, own in self.forecasts.items()
        }
        self.differences = paired_differences(losses, MODEL, bootstrap)

    def _estimates(self, forecast: Forecast) -> dict[str, Estimate]:
        bootstrap = self.bootstrap
        estimates = {
            "crps": bootstrap.mean(forecast.crps).clipped(0, np.inf),
            "rmse": bootstrap.estimate(np.sqrt, forecast.absolute_error**2).clipped(0, np.inf),
            "correlation": bootstrap.correlation(forecast.mean, self.actual),
        }
        if forecast.pit is not None:
            for level in COVERAGE_LEVELS:
                covered = scores.inside_interval(forecast.pit, level)
                estimates[f"coverage_{level * 100:.0f}"] = bootstrap.share(covered)
            estimates["uncertainty_error_correlation"] = bootstrap.correlation(forecast.stddev, forecast.absolute_error)
        return estimates

    def verdict(self, n_targets: int = 1) -> verdict.Verdict:
        """Judges this target, as one of `n_targets` that share the risk of a false alarm."""
        model = self.forecasts[MODEL]
        draws, climatology = self._draws.get(MODEL), self._draws.get(CLIMATOLOGY)
        faults = [
            *verdict.find_coverage_faults(self.pits[MODEL], self.bootstrap.effective_rows, n_targets),
            *find_mean_bias(model.mean, model.stddev, draws, climatology, self.actual, self.bootstrap, n_targets),
        ]
        # The smaller spread, so that a model cannot excuse its loss by inflating its own.
        luck = min(model.stddev.mean(), self.forecasts.get(CLIMATOLOGY, model).stddev.mean())
        reasons = [
            *verdict.check_spread(model.stddev, model.mean, self.actual),
            *verdict.report_miscalibration(faults),
            *verdict.check_skill(self.crps, "CRPS", self.bootstrap, luck, n_targets),
        ]
        return verdict.Verdict(reasons, verdict.remark_on_baselines(self.crps, "CRPS", self.bootstrap))

    def calibration_section(self, suffix: str = "") -> Section:
        """Coverage by level. `suffix` names the target among several, here and below."""
        caption = (
            "Left: below zero, intervals are too narrow; above, too wide. Sampling error alone can explain "
            "the grey band. Right: flat is calibrated, a U is overconfident and a slope is biased."
        )
        figure = plots.calibration(self.pits, self.bootstrap.effective_rows)
        return Section(f"Calibration{suffix}", [Plot(f"calibration{suffix}", caption, figure)])

    def uncertainty_section(self, suffix: str = "") -> Section:
        """Error against uncertainty."""
        ranked = {
            name: (self.uncertainty if name == MODEL else own.stddev, own.absolute_error)
            for name, own in self.forecasts.items()
            if name in self.pits and name != CLIMATOLOGY
        }
        caption = (
            f"Useful uncertainty makes these lines rise. {MODEL} ranks rows by its uncertainty, "
            "and a baseline by the spread of its draws."
        )
        plot = Plot(f"error_by_uncertainty{suffix}", caption, plots.error_by_uncertainty(ranked))
        return Section(f"Error by uncertainty{suffix}", [plot])

    def score_section(self, method: str, suffix: str = "") -> Section:
        """The scores and their paired differences. `method` names the bootstrap."""
        caption = (
            f"{len(self.actual):,} held-out rows, with 95% {method} intervals. "
            'Lower CRPS and RMSE are better. "Tracks error" is the correlation with the absolute error.'
        )
        tables = [score_table(self.scoreboard, caption), difference_table(self.differences)]
        return Section(f"Scores{suffix}", tables=tables)
