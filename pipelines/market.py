"""The walk-forward pipeline: that of `backtest`, and with a single period that of `run` on many symbols."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from cganuc_tf.components import walk_forward
from cganuc_tf.components.gan_train import gan_train
from cganuc_tf.components.spec import Source
from cganuc_tf.data.options import PriceOptions, TradingOptions
from cganuc_tf.errors import UserError
from cganuc_tf.pipelines.arguments import TEXT, Arguments, Flag
from cganuc_tf.pipelines.definitions import delivering
from cganuc_tf.pipelines.graph import Pipeline, Step, StepOutput
from cganuc_tf.recipes import Recipe, check_peers

if TYPE_CHECKING:
    from cganuc_tf.data.market import Histories

WEIGHTS = {"weights": Flag(TEXT, None, "A portfolio: equal, AAPL=0.6,MSFT=0.4, or a CSV file of symbols and weights")}
CALENDAR = {"calendar": Flag(TEXT, None, "The exchange of the forecast's dates, such as XNYS, or none; else detected")}
TRADING = {
    "cost_bps": Flag(
        flags.FloatParser(0, 1000), TradingOptions.cost_bps, "Cost of trading, in basis points of a trade"
    ),
    "short": Flag(flags.BooleanParser(), False, "Go short, not to cash, when the forecast is down"),
}


@dataclass(frozen=True)
class Walk:
    """What a walk forward is to do.

    Attributes:
        refits: ISO dates. Each model trains on the prices before its date, and forecasts up to the next.
        refit_on_all: Whether to deliver a further model trained on all the prices, in place of the last of those.
        horizon: Days ahead.
        weights: A portfolio to forecast too; empty for none.
        trading: The rules of the trading experiment.
        calendar: The exchange of the delivered forecast's dates; None detects it.
    """

    refits: list[str]
    refit_on_all: bool
    horizon: int
    weights: dict[str, float]
    trading: TradingOptions
    calendar: str | None = None


def market_pipeline(
    name: str, path: Path, title: str, options: PriceOptions, walk: Walk, recipe: Recipe, seed: int
) -> Pipeline:
    """Steps that train or forecast are given only a cut of the prices, and are reused while that cut is the same."""
    steps = [Step("ingest", walk_forward.ingest_market, source=Source(path), options=options)]
    data, shape = steps[0].output("data"), {"horizon": walk.horizon, "window": recipe.window, "seed": seed}

    def add(step_name: str, component: Any, **arguments: Any) -> Callable[[str], StepOutput]:
        steps.append(Step(step_name, component, **arguments))
        return steps[-1].output

    def train(date: str | None) -> tuple[StepOutput, StepOutput, StepOutput]:
        label = date or "all"
        prices = add(f"prices-{label}", walk_forward.prices_before, data=data, date=date, more=0)("prices")
        features = add(
            f"feature-train-{label}", walk_forward.market_features, prices=prices, settings=recipe.feature, **shape
        )("features")
        gan = add(f"gan-train-{label}", gan_train, features=features, recipe=recipe, seed=seed)
        return features, gan("history"), gan("model")

    forecasts = []
    for start, end in zip(walk.refits, [*walk.refits[1:], None], strict=True):
        features, history, model = train(start)
        prices = add(f"outcomes-{start}", walk_forward.prices_before, data=data, date=end, more=walk.horizon)("prices")
        period = {"prices": prices, "start": start, "weights": walk.weights}
        forecasts += [
            add(f"forecast-{start}", walk_forward.model_forecasts, model=model, **period)("forecasts"),
            add(f"baselines-{start}", walk_forward.baseline_forecasts, **period, **shape)("forecasts"),
        ]
    delivered = train(None)[-1] if walk.refit_on_all else model
    trained = {"features": features, "history": history, "delivered": delivered}
    asked = {
        "title": title,
        "refits": walk.refits,
        "weights": walk.weights,
        "trading": walk.trading,
        "calendar": walk.calendar,
    }
    add("evaluate", walk_forward.evaluate_periods, data=data, forecasts=forecasts, **trained, **asked)
    more_files = ("forecast.csv", "equity.csv", *(["portfolio.csv"] if walk.weights else []))
    return delivering(name, steps, delivered, more_files)


def read_calendar(arguments: Arguments) -> str | None:
    """Returns the checked value of --calendar."""
    if arguments.calendar is None:
        return None
    from cganuc_tf.data.calendars import check_calendar

    return check_calendar(arguments.calendar)


def plan_walk(
    arguments: Arguments, path: Path, market: Histories, test_from: str | None, refit_months: int | None
) -> tuple[Walk, Recipe, dict[str, Any]]:
    """Settles the calendar and the weights. Without `refit_months` there is one period, as in a run."""
    from cganuc_tf.data.refits import check_portfolio_dates, refit_dates, split_date
    from cganuc_tf.data.weights import read_weights

    recipe, horizon = arguments.make_recipe("prices"), arguments.horizon
    try:
        check_peers(recipe, len(market))
        if refit_months:
            refits = refit_dates(market, horizon, test_from, recipe.window, refit_months)
        else:
            refits = [split_date(market, horizon, test_from, recipe.window)]
        weights = {} if arguments.weights is None else read_weights(arguments.weights, market)
        check_portfolio_dates(market, weights, refits, horizon, recipe.window)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    trading, calendar = arguments.options(TradingOptions), read_calendar(arguments)
    walk = Walk(refits, not (test_from or refit_months), horizon, weights, trading, calendar)
    used = asdict(arguments.options(PriceOptions)) | asdict(trading) | {"calendar": calendar}
    return walk, recipe, used | {"test_from": test_from, "refits": refits, "horizon": horizon, "weights": weights}
