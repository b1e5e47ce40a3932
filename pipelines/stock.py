"""Prices: the pipeline, its flags, and what `run`, `predict` and `inspect` do with a price file."""

import datetime
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from cganuc_tf.components.baselines import price_baselines
from cganuc_tf.components.evaluate import evaluate_prices
from cganuc_tf.components.feature_train import price_features
from cganuc_tf.components.gan_train import gan_train
from cganuc_tf.components.ingest import ingest_prices
from cganuc_tf.components.spec import Source
from cganuc_tf.data.options import PriceOptions
from cganuc_tf.errors import UserError
from cganuc_tf.limits import MAX_HORIZON
from cganuc_tf.pipelines.arguments import SPELLING, TEXT, Arguments, Flag
from cganuc_tf.pipelines.definitions import delivering
from cganuc_tf.pipelines.graph import Pipeline, Step
from cganuc_tf.pipelines.market import CALENDAR, WEIGHTS, market_pipeline, plan_walk, read_calendar
from cganuc_tf.pipelines.printing import print_outlook, warn
from cganuc_tf.recipes import Recipe, check_peers

if TYPE_CHECKING:
    import pandas as pd

    from cganuc_tf.data.market import Market
    from cganuc_tf.data.prices import PriceFile
    from cganuc_tf.predictor import Predictor

READING = {
    "symbol": Flag(TEXT, None, "Whose prices to take from several symbols'; commas separate more than one"),
    "column": Flag(TEXT, None, "The column to take in place of the close"),
    "splits": Flag(TEXT, None, "Splits to adjust for, such as 2020-08-31=4 or AAPL:2020-08-31=4,GE:2021-08-02=1:8"),
    "real_moves": Flag(TEXT, None, "Dates of real moves that resemble splits, such as AAPL:2000-09-29; or all"),
    **SPELLING,
}
HORIZON = {"horizon": Flag(flags.IntegerParser(1, MAX_HORIZON), 5, "Trading days ahead")}
FLAGS = {
    "run": {
        **READING,
        "test_from": Flag(TEXT, None, "YYYY-MM-DD: score from this date on, and deliver the model unrefitted"),
        **HORIZON,
        "baseline_depth": Flag(flags.IntegerParser(2, 32), 3, "The n of ANN-n and BNN-n, for one symbol"),
        **WEIGHTS,
        **CALENDAR,
    },
    "predict": READING | WEIGHTS | CALENDAR,
    "inspect": READING,
}


def stock_pipeline(
    path: Path,
    name: str,
    options: PriceOptions,
    recipe: Recipe,
    *,
    test_from: str | None,
    horizon: int,
    baseline_depth: int,
    seed: int,
    calendar: str | None = None,
) -> Pipeline:
    """Scores a model on the latest prices. Without `test_from`, the model delivered is refitted on them all."""
    split = {"test_from": test_from, "horizon": horizon, "window": recipe.window}
    ingest = Step("ingest", ingest_prices, source=Source(path), name=name, options=options, **split)
    data = ingest.output("data")

    def train(verb: str, all_prices: bool) -> list[Step]:
        settings = {
            "all_prices": all_prices,
            "window": recipe.window,
            "settings": recipe.feature,
            "seed": seed,
        }
        features = Step(f"feature-{verb}", price_features, data=data, **settings)
        return [
            features,
            Step(f"gan-{verb}", gan_train, features=features.output("features"), recipe=recipe, seed=seed),
        ]

    features, gan = train("train", all_prices=False)
    refit = [] if test_from else train("refit", all_prices=True)
    delivered = (refit[-1] if refit else gan).output("model")
    baselines = Step("baselines", price_baselines, data=data, depth=baseline_depth, seed=seed)
    evaluate = Step(
        "evaluate",
        evaluate_prices,
        data=data,
        features=features.output("features"),
        history=gan.output("history"),
        model=gan.output("model"),
        delivered=delivered,
        baselines=baselines.output("predictions"),
        calendar=calendar,
    )
    return delivering("stock", [ingest, features, gan, *refit, baselines, evaluate], delivered, ("forecast.csv",))


def plan(arguments: Arguments) -> tuple[Pipeline, Recipe, dict[str, Any]]:
    recipe, options = arguments.make_recipe("prices"), arguments.options(PriceOptions)
    used = {
        "test_from": iso_date("test_from", arguments.test_from),
        "horizon": arguments.horizon,
        "baseline_depth": arguments.baseline_depth,
        "calendar": read_calendar(arguments),
    }
    if arguments.weights is not None or (arguments.data is not None and len(read_files(arguments)) > 1):
        return plan_market(arguments, "stock", None)
    check_peers(recipe, symbols=1)
    use_one_thread_for_each_operation()
    pipeline = stock_pipeline(*price_source(arguments), options, recipe, seed=arguments.seed, **used)
    return pipeline, recipe, asdict(options) | used


def use_one_thread_for_each_operation() -> None:
    """One symbol's operations are too small to share. Separate ones still run side by side."""
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")


def plan_market(arguments: Arguments, name: str, refit_months: int | None) -> tuple[Pipeline, Recipe, dict[str, Any]]:
    """A walk forward, or without `refit_months` one period of it."""
    test_from, (path, title) = iso_date("test_from", arguments.test_from), price_source(arguments)
    files = read_files(arguments)
    walk, recipe, used = plan_walk(arguments, path, _market(files).closes, test_from, refit_months)
    title = f"{len(files)} symbols" if len(files) > 1 else next(iter(files.values())).symbol or title
    title = f"Backtest of {title}" if refit_months else title
    pipeline = market_pipeline(name, path, title, arguments.options(PriceOptions), walk, recipe, arguments.seed)
    return pipeline, recipe, used


def predict(predictor: Predictor, arguments: Arguments) -> pd.DataFrame:
    from cganuc_tf.data.cells import listing
    from cganuc_tf.data.price_symbols import find_symbol
    from cganuc_tf.data.weights import read_weights
    from cganuc_tf.outlook import market_outlook, price_coding

    files, coding = read_files(arguments), price_coding(predictor)
    market, calendar = _market(files), read_calendar(arguments)
    warn(market.notes)
    try:
        weights = None if arguments.weights is None else read_weights(arguments.weights, files)
        outlook, notes = market_outlook(predictor, market.closes, weights, arguments.seed, arguments.draws, calendar)
    except UserError as error:
        raise UserError(f"{arguments.data}: {error}") from None
    symbols = [file.symbol for file in files.values() if file.symbol]
    if unseen := [symbol for symbol in symbols if find_symbol(symbol, coding.symbols) is None]:
        notes.append(f"The model was trained on {listing(coding.symbols, 5)}, and not on {listing(unseen, 5)}.")
    last_date = max(closes.index[-1] for closes in market.closes.values()).date().isoformat()
    if coding.last_date and last_date < coding.last_date:
        notes.append(f"These prices end before {coding.last_date}, so the model has seen what followed them.")
    warn(notes)
    print_outlook(outlook.astype(str).to_dict("records"))
    return outlook


def inspect(arguments: Arguments) -> dict[str, Any]:
    from cganuc_tf.data.market import inspect_price_files

    files = inspect_price_files(price_source(arguments)[0], arguments.options(PriceOptions))
    if len(files) == 1:
        return next(iter(files.values())).summary()
    summaries = {symbol: file.summary() for symbol, file in files.items()}
    by_symbol = {
        symbol: {name: value for name, value in own.items() if name not in ("symbol", "symbols")}
        for symbol, own in summaries.items()
    }
    return {"symbols": list(files), "by_symbol": by_symbol, "notes": _market(files).notes}


def read_files(arguments: Arguments) -> dict[str, PriceFile]:
    from cganuc_tf.data.market import read_price_files

    return read_price_files(price_source(arguments)[0], arguments.options(PriceOptions))


def _market(files: dict[str, PriceFile]) -> Market:
    from cganuc_tf.data.market import Market

    return Market.from_files(files)


def price_source(arguments: Arguments) -> tuple[Path, str]:
    """The price file, and what to call its prices if it names no symbol."""
    if arguments.data is not None:
        return Path(arguments.data), Path(arguments.data).name
    from cganuc_tf.data.prices import BUNDLED_NAME, bundled_path

    return bundled_path(), BUNDLED_NAME


def iso_date(flag: str, text: str | None) -> str | None:
    try:
        return None if text is None else datetime.date.fromisoformat(text).isoformat()
    except ValueError:
        raise UserError(f"--{flag} must be a date as YYYY-MM-DD; got {text!r}.") from None
