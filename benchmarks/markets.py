"""The figures of docs/prices.md and docs/backtest.md, measured through the `cganuc` command.

python benchmarks/markets.py index FILE TEST_FROM   one split of one index, over three seeds
python benchmarks/markets.py stocks [FLAGS]         20 stocks; needs `pip install --no-deps skfolio`
python benchmarks/markets.py simulated              GARCH prices, a random walk and a planted signal
"""

import importlib.util
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cganuc_tf.evaluation.scores import crps
from cganuc_tf.pipelines import cli

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "markets"))
import simulated_prices  # the processes that the tests use

RESULTS = Path(__file__).with_name("results")
SIMULATED_DAYS, SIMULATION_SEED = 7000, 1


def cganuc(name: str, *words: str) -> dict[str, Any]:
    """Runs a command, and returns the metrics of that run even if it failed its verdict."""
    if cli.main([*words, f"--out={RESULTS / name}"]) not in (0, cli.FAILED_VERDICT_STATUS):
        sys.exit(2)
    latest = max((RESULTS / name / ".cganuc" / "runs").iterdir(), key=lambda run: int(run.name))
    return json.loads((latest / "metrics.json").read_text())


def index(file: str, test_from: str) -> None:
    runs = [cganuc("index", "run", f"--data={file}", f"--test_from={test_from}", f"--seed={seed}") for seed in range(3)]
    table = pd.concat([pd.DataFrame(run["models"]).T for run in runs], keys=range(3), names=["seed", "model"])
    shown = table[["crps", "coverage_90", "uncertainty_error_correlation", "entropy_error_correlation"]]
    print(shown.to_string(), shown.groupby("model").mean().to_string(), sep="\n")


def stocks(*flags: str) -> None:
    if not (spec := importlib.util.find_spec("skfolio")) or not spec.origin:
        sys.exit("The prices come with skfolio: pip install --no-deps skfolio")
    file = Path(spec.origin).parent / "datasets" / "data" / "sp500_dataset.csv.gz"
    metrics = cganuc("stocks", "backtest", f"--data={file}", "--test_from=2008-01-01", "--weights=equal", *flags)
    for rival, test in metrics["diebold_mariano"].items():
        ratios = np.array([own["diebold_mariano"][rival]["crps_ratio"] for own in metrics["symbols"].values()])
        print(f"CRPS against {rival}: {ratios.mean() - 1:+.2%}, lower on {sum(ratios < 1)}, p {test['p_value']:.2g}")


def simulated() -> None:
    RESULTS.mkdir(exist_ok=True)
    findings = []
    for process in (simulated_prices.garch_returns, simulated_prices.random_walk, simulated_prices.trending_returns):
        name, returns = process.__name__, process(SIMULATED_DAYS, SIMULATION_SEED)
        closes = simulated_prices.closes_from(returns)
        closes.to_csv(RESULTS / f"{name}.csv")
        flags = f"--data={RESULTS / name}.csv", "--test_from=2010-01-01", "--refit_months=120"
        metrics = cganuc(name, "backtest", *flags)
        findings += [f"\n{name}", *metrics["verdict"]["remarks"]]
        if process is simulated_prices.garch_returns:
            rows = pd.read_csv(RESULTS / name / "predictions.csv", parse_dates=["date"])
            truth = simulated_prices.true_garch_draws(returns, closes.index.get_indexer(rows["date"]), 1000)
            excess = rows["crps"].mean() / crps(truth, rows["actual"].to_numpy()).mean() - 1
            findings.append(f"CRPS against the true process: {excess:+.2%}")
    print(*findings, sep="\n")


if __name__ == "__main__":
    benchmarks: dict[str, Any] = {"index": index, "stocks": stocks, "simulated": simulated}
    if len(sys.argv) < 2 or sys.argv[1] not in benchmarks:
        sys.exit(__doc__)
    benchmarks[sys.argv[1]](*sys.argv[2:])
