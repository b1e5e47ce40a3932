"""Scores the default CGANRegressor on the UCI sets, beside the draws that peers.py has stored."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from uci import SPLITS, Split, result_path, splits

from cganuc_tf import CGANRegressor
from cganuc_tf.coding.support import fit_support
from cganuc_tf.evaluation.scores import coverage, crps, pit

PEERS = ("ngboost", "treeffuser", "engression")
LEVELS = (0.5, 0.8, 0.9)


def store_our_draws(name: str, split: Split) -> None:
    start = time.process_time()
    draws = CGANRegressor().fit(split.x_train, split.y_train).predict_distribution(split.x_test).draws
    np.savez(result_path("cgan_uc", name, split), draws=draws, cpu_seconds=time.process_time() - start)


def score(model: str, name: str, split: Split) -> dict[str, float]:
    with np.load(result_path(model, name, split)) as stored:
        draws, seconds = stored["draws"].astype(np.float64), float(stored["cpu_seconds"])
    # A peer gets our rounding and bounds wherever they help it.
    supported = fit_support(name, split.y_train).snap(draws).numpy()
    ranks = pit(draws, split.y_test, np.random.default_rng(split.number))
    return {
        "crps": crps(draws, split.y_test, is_stratified=model == "cgan_uc").mean(),
        "supported_crps": crps(supported, split.y_test, is_stratified=model == "cgan_uc").mean(),
        "rmse": np.sqrt(np.mean((draws.mean(axis=1) - split.y_test) ** 2)),
        "cpu_seconds": seconds,
        **{f"coverage_{level:.0%}": coverage(ranks, level) for level in LEVELS},
    }


def compare(folder: Path, name: str) -> dict[str, float]:
    """One row of the table: means over the set's splits."""
    for split in splits(folder, name):
        if not result_path("cgan_uc", name, split).exists():
            store_our_draws(name, split)
    means = {
        model: pd.DataFrame([score(model, name, split) for split in splits(folder, name)]).mean()
        for model in ("cgan_uc", *PEERS)
    }
    peers = {peer: means[peer][["crps", "supported_crps"]].min() for peer in PEERS}
    ours = means["cgan_uc"].drop("supported_crps").to_dict()
    seconds = {f"{peer}_seconds": means[peer]["cpu_seconds"] for peer in PEERS}
    return {**peers, "ratio": ours["crps"] / min(peers.values()), **ours, **seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME.csv and NAME.splits.json")
    parser.add_argument("--sets", nargs="+", default=list(SPLITS), choices=list(SPLITS))
    arguments = parser.parse_args()
    table = pd.DataFrame({name: compare(arguments.folder, name) for name in arguments.sets}).T
    print(table.to_string(float_format="{:.4g}".format))
    # Naval's target has 51 values, so its ratio says little.
    ratio = np.exp(np.log(table["ratio"].drop("naval", errors="ignore")).mean())
    print(f"Best on {(table['ratio'] < 1).sum()} of {len(table)}; geometric mean ratio {ratio:.3f}")
    print("Mean coverage:", table.filter(like="coverage").mean().round(3).to_dict())


if __name__ == "__main__":
    main()
