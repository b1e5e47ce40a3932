"""`cganuc backtest`, and `run` and `predict` on many symbols, as a user runs them."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from simulated_prices import related_market

import cganuc_tf
from cganuc_tf.pipelines.cli import main

FORMULA = "=<b>X</b>"
WEIGHTS = "AAA=0.7,BBB=0.3"
QUICK = ["--feature_epochs=8", "--gan_epochs=2", "--draws=200", "--window=60", f"--weights={WEIGHTS}"]
CHANGE = "2003-03-03"
OUTCOMES = ["actual", "actual_1d", "crps", "pit", "target_date"]


@pytest.fixture(scope="module")
def prices():
    frame = pd.DataFrame(related_market(640, ["AAA", "BBB", FORMULA]))
    frame.loc[:"2002-08-15", FORMULA] = np.nan  # lists after the first refit
    frame.iloc[5::40, 1] = np.nan  # other holidays
    return frame


def run(words, frame, folder, name="prices.csv"):
    frame.to_csv(folder / name)
    status = main([*words, f"--data={folder / name}", f"--out={folder / 'out'}"])
    latest_run = max((folder / "out/.cganuc/runs").iterdir(), key=lambda path: int(path.name))
    assert status == (0 if json.loads((latest_run / "metrics.json").read_text())["verdict"]["passed"] else 3)
    return max((folder / "out" / ".cganuc" / "runs").iterdir())  # whatever its verdict


def table(folder, name="predictions.csv"):
    return pd.read_csv(folder / name, parse_dates=["date"])


@pytest.fixture(scope="module", params=[[], ["--peers=1"]], ids=["default", "peers"])
def walk(request):
    return ["backtest", "--test_from=2002-07-01", *request.param, *QUICK]


@pytest.fixture(scope="module")
def walked(walk, prices, tmp_path_factory):
    """A backtest, then the same with newer prices in a file of another name."""
    folder = tmp_path_factory.mktemp("walk")
    return run(walk, prices[:CHANGE], folder, "older.csv"), run(walk, prices, folder)


def test_new_prices_cost_only_new_work(walked):
    steps = json.loads((walked[1] / "run.json").read_text())["steps"]
    ran = {step["name"] for step in steps if step["status"] == "ran" and step["component"] != "prices_before"}
    assert ran == {"ingest", "forecast-2003-01-01", "baselines-2003-01-01", "evaluate"}


def test_a_cold_run_on_changed_later_prices_changes_nothing_earlier(walk, walked, prices, tmp_path):
    changed, later = prices.copy(), prices.index > "2002-12-16"
    changed[later] *= np.random.default_rng(0).uniform(0.8, 1.25, (later.sum(), 3))
    cold = run(walk, changed, tmp_path)
    for name in ("predictions.csv", "portfolio.csv", "equity.csv"):
        first, second = (table(each, name).drop(columns=OUTCOMES, errors="ignore") for each in (walked[1], cold))
        known = first["date"] <= "2002-12-16"
        assert known.sum() > 80 and not first[~known].equals(second[~known])
        pd.testing.assert_frame_equal(first[known], second[known], rtol=1e-5, atol=1e-7)


def test_predict_gives_what_was_backtested(walked, prices, tmp_path):
    prices[:"2003-04-01"].to_csv(tmp_path / "newer.csv")
    flags = [f"--model={walked[0]}", f"--data={tmp_path / 'newer.csv'}", f"--output={tmp_path / 'forecast.csv'}"]
    assert main(["predict", *flags, f"--weights={WEIGHTS}"]) == 0
    forecast = table(tmp_path, "forecast.csv").query("days_ahead == 5").set_index("symbol")
    rows = pd.concat([table(walked[1]), table(walked[1], "portfolio.csv").assign(symbol="(portfolio)")])
    backtested = rows[rows["date"] == "2003-04-01"].set_index("symbol")
    shown = ["mean", "stddev", "q05", "q95", "var_99", "es_99"]
    assert len(forecast) == 4
    pd.testing.assert_frame_equal(forecast[shown], backtested.loc[forecast.index, shown], rtol=1e-4, atol=1e-6)


def test_metrics_hold_every_comparison(walked):
    metrics, rows = json.loads((walked[1] / "metrics.json").read_text()), table(walked[1])
    assert list(metrics["models"]) == ["cgan_uc", "garch", "fhs", "climatology"]
    assert metrics["models"]["cgan_uc"]["crps"] == pytest.approx(rows["crps"].mean())
    assert set(metrics["symbols"]) == {"AAA", "BBB", FORMULA}
    assert sum(own["rows"] for own in metrics["years"].values()) == len(rows)
    assert 0 <= metrics["years"]["2002"]["diebold_mariano"]["fhs"]["p_value"] <= 1
    assert metrics["risk"]["var_95_1d"]["cgan_uc"]["breaches"] == (-rows["actual_1d"] > rows["var_95_1d"]).sum()
    assert set(metrics["portfolio"]["risk"]) == {"var_95_1d", "var_99_1d", "var_95_5d", "var_99_5d"}
    assert (
        metrics["trading"]["low_uncertainty"]["yearly_turnover"] > metrics["trading"]["buy_and_hold"]["yearly_turnover"]
    )


def test_symbols_stay_text(walked):
    page = (walked[1] / "report.html").read_text()
    assert "=&lt;b&gt;X" in page and "<b>" not in page
    assert f"'{FORMULA}" in set(table(walked[1])["symbol"])


def test_help_and_a_cached_rerun_import_no_tensorflow(walk, walked):
    folder = walked[1].parents[3]
    rerun = [*walk, f"--data={folder / 'prices.csv'}", f"--out={folder / 'out'}"]
    script = (
        "import sys; from cganuc_tf.pipelines.cli import main\n"
        f"statuses = [main(words) for words in {[['backtest', '-h'], ['reproduce', 'stock', '-h'], rerun]!r}]\n"
        "sys.exit(any(statuses) or 'tensorflow' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0 and "Trading, after costs" in done.stdout, done.stderr


def test_a_run_trains_one_model_for_all_and_forecasts_an_unseen_symbol(prices, tmp_path):
    out = run(["run", "--symbol=AAA,BBB", *QUICK], prices, tmp_path)
    assert set(json.loads((out / "metrics.json").read_text())["symbols"]) == {"AAA", "BBB"}
    model = cganuc_tf.load(out)
    assert model.last_training_date_ == f"{prices.index[-1]:%Y-%m-%d}"
    delivered = table(out, "forecast.csv")
    np.testing.assert_allclose(
        model.outlook(prices[["AAA", "BBB"]], weights=WEIGHTS)["q05"], delivered["q05"], rtol=1e-4
    )
    unseen = prices[FORMULA].dropna()
    wilder = model.forecast({"plain": unseen, "tripled": unseen**3}).stddev()[:, -1]
    assert wilder[1] == pytest.approx(3 * wilder[0], rel=0.25)
    with pytest.warns(UserWarning, match="No forecast for NEW"):
        assert set(model.outlook({"OLD": unseen, "NEW": unseen[-9:]})["symbol"]) == {"OLD"}
    with pytest.warns(UserWarning, match="older close than the others: GONE"):
        model.outlook({"OLD": unseen, "GONE": unseen[:-30]})


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--test_from=2030-01-01", "Choose a date from"),
        ("--test_from=soon", "YYYY-MM-DD"),
        ("--weights=ZZZ=1", "'ZZZ', which has no prices"),
        ("--peers=1 --symbol=AAA", "several symbols"),
        ("--peers=1 --recipe=paper", "calibrated recipe"),
        ("--cost_bps=-1", "cost_bps"),
        ("--refit_months=0", "refit_months"),
    ],
)
def test_mistakes_are_refused_before_any_work(prices, tmp_path, capsys, flag, message):
    prices.to_csv(tmp_path / "prices.csv")
    paths = f"--data={tmp_path / 'prices.csv'}", f"--out={tmp_path / 'out'}"
    assert main(["backtest", *flag.split(), *paths]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()
