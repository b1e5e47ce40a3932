import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import cganuc, reused_steps, served
from tensorboard_server import serve_tensorboard

from cganuc_tf import ReturnForecaster, UserError, load, read_prices

QUICK = ("--feature_epochs", 4, "--gan_epochs", 2)
RUNNER = Path(__file__).parents[2] / "pipelines" / "local_runner.py"


def simulated_prices(days=700):
    rng = np.random.default_rng(0)
    volatility = 0.01 * np.exp(0.5 * np.sin(np.arange(days) / 40))
    closes = 100 * np.exp(np.cumsum(volatility * rng.normal(size=days)))
    return pd.Series(closes.round(4), pd.bdate_range("2020-01-01", periods=days, name="Date"), name="Close")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stock")
    simulated_prices().to_csv(folder / "prices.csv")
    assert cganuc("run", "--data", folder / "prices.csv", "--out", folder / "out", *QUICK) == 0
    return folder


def test_a_run_leaves_the_outputs_of_the_design(run):
    metrics = json.loads((run / "out/metrics.json").read_text())
    assert set(metrics["models"]) == {"cgan_uc", "climatology", "garch", "ann", "bnn"}
    assert metrics["verdict"]["passed"]
    assert metrics["models"]["cgan_uc"]["crps"] == pytest.approx(metrics["models"]["garch"]["crps"], rel=0.1)
    assert {each.suffix for each in (run / "out/model").iterdir()} == {".json", ".keras"}
    assert json.loads((run / "out/run.json").read_text())["settings"]["gan_epochs"] == 2
    assert "Verdict" in (run / "out/report.html").read_text()


def test_predictions_hold_the_usual_return_between_their_dates(run):
    predictions, prices = pd.read_csv(run / "out/predictions.csv"), simulated_prices()
    expected = prices[predictions["target_date"]].to_numpy() / prices[predictions["date"]].to_numpy() - 1
    np.testing.assert_allclose(predictions["actual"], expected, atol=1e-12)
    assert len(predictions) == 135
    assert (predictions.filter(regex=r"^q\d").diff(axis=1).iloc[:, 1:] > 0).all().all()


def test_the_delivered_model_is_refitted_on_all_prices(run):
    assert load(run / "out").last_training_date_ == str(simulated_prices().index[-1].date())


def test_python_the_command_line_and_the_saved_model_agree(run, capsys):
    newer = simulated_prices(720)
    newer.to_csv(run / "newer.csv")
    assert cganuc("predict", "--model", run / "out", "--data", run / "newer.csv", "--output", run / "f.csv") == 0
    assert "by a model trained up to 2022-09-06" in capsys.readouterr().out
    printed, model = pd.read_csv(run / "f.csv"), load(run / "out/model")
    forecast = model.forecast(read_prices(run / "newer.csv"))
    windows = [newer.to_numpy()[-model.window_ :], newer.to_numpy()[: model.window_]]
    answers = served(run / "out/saved_model", "serving_default", closes=windows)
    for name, values in {
        "mean": forecast.mean(),
        "stddev": forecast.stddev(),
        "uncertainty": forecast.entropy(),
    }.items():
        np.testing.assert_allclose(answers[name][0], values[0], rtol=1e-4, atol=1e-6)
        np.testing.assert_allclose(printed[name], values[0], rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(answers["quantiles"][0, 1], printed["q05"], atol=1e-6)
    np.testing.assert_allclose(printed["price_q05"], newer.iloc[-1] * (1 + printed["q05"]), rtol=1e-6)
    draws = served(run / "out/saved_model", "sample", closes=windows, num_draws=7, seed=3)["draws"]
    np.testing.assert_allclose(draws[:1], model.forecast(newer, 7, seed=3).draws, atol=1e-6)


def test_saved_model_cli_runs_the_export(run):
    window = load(run / "out").window_
    command = [Path(sys.executable).with_name("saved_model_cli"), "run", "--dir", run / "out/saved_model"]
    inputs = f"closes={[simulated_prices().tolist()[:window]]}"
    command += ["--tag_set", "serve", "--signature_def", "serving_default", "--input_exprs", inputs]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Result for output key quantiles" in done.stdout, done.stderr


def test_a_real_tensorboard_shows_the_run(run):
    with serve_tensorboard(run / "out/tensorboard") as board:
        scalars = board.tags("scalars")
        assert {"train/discriminator_loss", "train/generator_loss", "validation/crps"} <= set(scalars["gan"])
        assert "validation/coverage_90" in scalars["gan"] and "train/loss" in scalars["features"]
        assert "draws/cgan_uc" in board.tags("histograms")["."]
        assert any(tag.startswith("plots/") for tag in board.tags("images")["."])


def test_an_unchanged_rerun_imports_no_tensorflow(run):
    flags = ["--data", run / "prices.csv", "--out", run / "out", *map(str, QUICK)]
    done = subprocess.run([sys.executable, "-X", "importtime", RUNNER, *flags], capture_output=True, text=True)
    assert done.returncode == 0 and "Forecast from the close of 2022-09-06" in done.stdout
    assert " tensorflow" not in done.stderr


def test_a_gan_setting_from_a_config_file_reruns_only_what_follows_it(run, tmp_path):
    subprocess.run(["cp", "-r", run / "out", tmp_path / "out"], check=True)
    (tmp_path / "settings.toml").write_text("gan_epochs = 3\nfeature_epochs = 99\n")
    flags = ("--config", tmp_path / "settings.toml", "--feature_epochs", 4)
    assert cganuc("run", "--data", run / "prices.csv", "--out", tmp_path / "out", *flags) == 0
    reused = reused_steps(tmp_path / "out")
    assert {"ingest", "feature-train", "feature-refit", "baselines"} <= reused and "gan-train" not in reused


@pytest.mark.parametrize(("recipe", "status"), [("calibrated", 0), ("paper", 3)])
def test_later_prices_change_no_earlier_forecast(tmp_path, recipe, status):
    """Two whole runs, so this also shows that one seed gives one result."""
    prices, cut = simulated_prices(420), "2021-05-03"
    changed = prices.where(prices.index <= cut, prices * np.random.default_rng(1).uniform(0.9, 1.1, len(prices)))
    predictions, baselines = [], []
    for name, series in {"a": prices, "b": changed}.items():
        series.to_csv(tmp_path / f"{name}.csv")
        flags = ("--test_from", "2021-03-01", "--recipe", recipe, *QUICK)
        assert cganuc("run", "--data", tmp_path / f"{name}.csv", "--out", tmp_path / name, *flags) == status
        predictions.append(pd.read_csv(tmp_path / name / "predictions.csv", index_col="date").drop(columns="actual"))
        baselines.append(dict(np.load(next((tmp_path / name).rglob("predictions.npz")))))
    before = predictions[0].index <= cut
    pd.testing.assert_frame_equal(predictions[0][before], predictions[1][before], check_exact=True)
    assert (predictions[0][~before]["stddev"] != predictions[1][~before]["stddev"]).all()
    for name, draws in baselines[0].items():
        np.testing.assert_array_equal(draws[before], baselines[1][name][before])


def test_the_paper_recipe_answers_in_the_usual_sign():
    rising = 100 * np.exp(np.cumsum(np.random.default_rng(0).normal(0.01, 0.001, 300)))
    model = ReturnForecaster(recipe="paper", settings={"feature_epochs": 5, "gan_epochs": 500}).fit(rising)
    assert model.forecast(rising).mean()[0, -1] == pytest.approx(0.051, abs=0.03)


def test_too_few_closes_are_refused(run):
    with pytest.raises(UserError, match="too short"):
        ReturnForecaster().fit(simulated_prices(60))
    with pytest.raises(UserError, match="there are only 20"):
        load(run / "out").forecast(simulated_prices(20))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["frobnicate"], "no command 'frobnicate'"),
        (["run", "--horizn", "3"], "horizn"),
        (["run", "--horizon", "0"], "horizon"),
        (["run", "--gan_depth", "1"], "gan_depth must be"),
        (["run", "--test_from", "01/02/2018"], "YYYY-MM-DD"),
        (["run", "--test_from", "2030-01-01"], "Choose a date from"),
        (["run", "--data", "absent.csv"], "absent.csv"),
        (["run", "prices.csv"], "--data PATH"),
        (["run", "--target", "y", "--horizon", "3"], "--horizon does not apply"),
        (["run", "--config", "absent.toml"], "absent.toml"),
        (["predict", "--model", "absent", "--data", "absent.csv"], "absent does not exist"),
    ],
)
def test_a_mistake_gets_one_message_and_no_tensorflow(tmp_path, words, message):
    program = "import sys; from cganuc_tf.pipelines.cli import main; status = main()\n"
    program += "sys.exit(99 if 'tensorflow' in sys.modules else status)"
    done = subprocess.run([sys.executable, "-c", program, *words], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr


def test_help_lists_every_setting_without_tensorflow():
    done = subprocess.run([sys.executable, "-X", "importtime", RUNNER, "--help"], capture_output=True, text=True)
    assert "--gan_hinge_weight" in done.stdout and " tensorflow" not in done.stderr and " pandas" not in done.stderr


def test_inspect_reads_every_real_export_as_expected(shared_data, capsys):
    folder = shared_data / "price-exports"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        symbol = ["--symbol", expected["symbol"]] if "symbol" in expected else []
        assert cganuc("inspect", "--data", folder / name, "--json", *symbol) == 0
        assert json.loads(capsys.readouterr().out).items() >= expected.items()


def test_inspect_shows_the_bundled_index(capsys):
    assert cganuc("inspect") == 0
    assert "5031" in capsys.readouterr().out
