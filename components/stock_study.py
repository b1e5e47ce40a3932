"""Tabulates the models of the paper's stock study."""

from cganuc_tf.components.artifact_types import BaselinePredictions, Model, PriceData, Report
from cganuc_tf.components.evaluate import read_predictions
from cganuc_tf.components.spec import Input, Inputs, Output, component


@component
def tabulate_study(
    data: Input[PriceData],
    baselines: Inputs[BaselinePredictions],
    models: Inputs[Model],
    report: Output[Report],
    *,
    depths: list[int],
    names: list[str],
) -> None:
    """`depths` says whose each of `baselines` is, and `names` each of `models`."""
    from cganuc_tf.backtest.forecasts import model_drawer
    from cganuc_tf.data.price_dataset import PriceDataset
    from cganuc_tf.evaluation.result import RunFacts
    from cganuc_tf.evaluation.stock_study import StockStudy
    from cganuc_tf.evaluation.verdict import MODEL
    from cganuc_tf.saving import load_predictor

    dataset = PriceDataset.read(data.path)
    study, dates = StockStudy(dataset), dataset.closes.index[dataset.origins]
    notes = list(dataset.notes)
    for depth, stored in zip(depths, baselines, strict=True):
        predictions = read_predictions(stored)
        notes += [note for note in map(str, predictions.pop("notes", [])) if note not in notes]
        for name, draws in predictions.items():
            if name in ("ann", "bnn"):
                study.add(f"{name}_{depth}", draws)
            elif depth == depths[0]:
                study.add(name, draws)
    for name, model in zip(names, models, strict=True):
        predictor = load_predictor(model.path)
        drawer = model_drawer(predictor, {"": dataset.closes}, {"": dataset.origins}, min_draw_count=1)
        study.add_gan(name, drawer("", dataset.closes, dataset.origins)[MODEL])
    facts = {"Held out": f"{len(dates):,} forecasts made from {dates[0].date()} to {dates[-1].date()}"}
    title = f"The paper's stock study on {dataset.closes.name}: {dataset.horizon}-day returns"
    study.write(RunFacts(title, facts, notes), report.path)
