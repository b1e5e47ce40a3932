import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import special
from tensorboard_server import serve_tensorboard

from cganuc_tf.errors import UserError
from cganuc_tf.evaluation import scores
from cganuc_tf.evaluation.classification import evaluate_classification
from cganuc_tf.evaluation.regression import evaluate_regression
from cganuc_tf.evaluation.result import RunFacts
from cganuc_tf.evaluation.returns import evaluate_returns

pytestmark = pytest.mark.filterwarnings("error")

AWKWARD = r"<script>$\nosuch{$ 東京"
RUN = RunFacts(
    title=AWKWARD,
    facts={"Last training date": "2019-12-31"},
    notes=["Column id looks like an identifier."],
    settings={"recipe": "calibrated", "rate": 0.001, "widths": (8, 8), "symbol": None},
    curves={"gan": {"train/loss": [(0, 2.0), (10, np.nan)], "validation/crps": [(0, 0.5), (10, 0.25)]}},
)


def written(evaluation, folder):
    evaluation.write(folder)
    metrics = json.loads((folder / "metrics.json").read_text(), parse_constant=pytest.fail)
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert metrics == evaluation.metrics
    assert "<script" not in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    return metrics, page


def returns_arguments(n_rows):
    rng = np.random.default_rng(0)
    volatility = rng.uniform(0.003, 0.03, n_rows)
    paths = (volatility[:, None, None] * rng.normal(size=(n_rows, 201, 5))).cumsum(axis=2)
    actual, model = paths[:, 0], paths[:, 1:].astype(np.float32)
    closes = pd.Series(100.0, pd.bdate_range("2020", periods=n_rows + 5))
    outlook = pd.DataFrame({"date": pd.bdate_range("2030", periods=5), "days_ahead": range(1, 6), "mean": 0.0})
    for percentile in 1, 5, 25, 50, 75, 95, 99:
        outlook[f"q{percentile:02}"] = (percentile - 50) / 1000
        outlook[f"price_q{percentile:02}"] = 95 + percentile / 10
    draws = {
        "ann": np.zeros((n_rows, 1, 1)),
        "cgan_uc": model,
        "climatology": rng.choice(actual, (n_rows, 100)),
        "bnn": np.full((n_rows, 10, 5), np.nan),
    }
    return draws, actual, closes.index[:n_rows], np.log(volatility), closes, outlook, RUN


@pytest.fixture(scope="module")
def returns_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("returns")
    return folder, *written(evaluate_returns(*returns_arguments(600)), folder)


def test_returns_are_scored_on_the_last_day(returns_run):
    _, metrics, _ = returns_run
    draws, actual, *_ = returns_arguments(600)
    model, point = metrics["models"]["cgan_uc"], metrics["models"]["ann"]
    assert metrics["verdict"]["passed"] is True
    assert model["crps"] == pytest.approx(scores.crps(draws["cgan_uc"][..., -1], actual[:, -1], True).mean())
    assert model["coverage_90"] == pytest.approx(0.9, abs=0.03)
    assert min(model["uncertainty_error_correlation"], model["entropy_error_correlation"]) > 0.3
    assert point == pytest.approx(
        {
            "crps": np.abs(actual[:, -1]).mean(),
            "rmse": np.sqrt(np.mean(actual[:, -1] ** 2)),
            "direction": (actual[:, -1] <= 0).mean(),
        }
    )
    low, high = metrics["intervals"]["cgan_uc"]["crps"]
    assert low < model["crps"] < high
    assert metrics["differences"]["ann"]["crps"]["high"] < 0


def test_the_page_leads_with_the_verdict(returns_run):
    _, metrics, page = returns_run
    assert re.findall("<h2>(.*)</h2>", page) == [
        *("Verdict: passed", "Notes", "Outlook", "Held-out forecasts", "Calibration", "Error by uncertainty"),
        *("Scores", "Training", "Facts", "Settings"),
    ]
    assert "2019-12-31" in page
    assert "The baseline bnn is left out" in page
    assert list(metrics["models"]) == ["cgan_uc", "ann", "climatology"]


def test_a_real_tensorboard_reads_everything_back(returns_run):
    folder, metrics, _ = returns_run
    with serve_tensorboard(folder / "tensorboard") as board:
        assert board.tags("scalars")["gan"] == {"train/loss", "validation/crps"}
        assert board.scalars("gan", "validation/crps") == [(0, 0.5), (10, 0.25)]
        assert board.scalars(".", "test/cgan_uc/crps") == [(0, pytest.approx(metrics["models"]["cgan_uc"]["crps"]))]
        assert board.tags("images")["."] >= {"plots/outlook", "plots/calibration", "plots/training/gan"}
        assert board.tags("histograms") == {".": {"draws/cgan_uc", "draws/climatology"}}
        days = board.get("plugin/histograms/histograms", run=".", tag="draws/cgan_uc")
        assert [step for _, step, _ in days] == [1, 2, 3, 4, 5]
        assert board.hyperparameters() == set(RUN.settings)


def test_one_forecast_is_reported_without_intervals(tmp_path):
    metrics, page = written(evaluate_returns(*returns_arguments(1)), tmp_path)
    assert "crps" not in metrics["intervals"]["cgan_uc"]
    assert "only gross faults can show" in page


def test_a_diverged_model_is_refused():
    draws, *others = returns_arguments(10)
    with pytest.raises(UserError, match="diverged"):
        evaluate_returns({"cgan_uc": draws["bnn"]}, *others)


def test_several_targets_are_judged_one_by_one_and_scored_together(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, 201, 2)) * [1, 1e6]
    draws = {"cgan_uc": values[:, 1:101] * [1, 0.5], "boosting": values[:, 101:]}
    actual = pd.DataFrame(values[:, 0], columns=["good", AWKWARD])
    features = pd.DataFrame({AWKWARD: rng.choice([AWKWARD, "plain"], 400)})
    metrics, page = written(evaluate_regression(draws, actual, features, rng.random((400, 2)), RUN), tmp_path)
    (reason,) = metrics["verdict"]["reasons"]
    assert reason.startswith(f"{AWKWARD}: MISCALIBRATED")
    assert "Verdict: FAILED" in page
    assert "Calibration by slice: &lt;script&gt;" in page
    assert metrics["targets"]["good"]["models"]["cgan_uc"]["crps"] == pytest.approx(0.564, abs=0.05)
    assert metrics["models"]["boosting"]["energy_score"] == pytest.approx(0.886, abs=0.05)
    assert metrics["models"]["boosting"]["coverage_90"] == pytest.approx(0.9, abs=0.04)


def test_a_constant_target_that_is_met_exactly_passes(tmp_path):
    draws = dict.fromkeys(["cgan_uc", "climatology"], np.full((12, 20, 1), 0.1, np.float32))
    actual = pd.DataFrame({"y": np.full(12, 0.1)})
    evaluation = evaluate_regression(draws, actual, actual, np.full((12, 1), -np.inf), RunFacts("Constant"))
    metrics, _ = written(evaluation, tmp_path)
    assert metrics["verdict"]["passed"]
    assert metrics["models"]["cgan_uc"]["crps"] == pytest.approx(0, abs=1e-8)
    assert "correlation" not in metrics["models"]["cgan_uc"]


def classify(sharpness, draw_spread, uncertainty=None):
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(1000, 3))
    actual = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    probabilities = {
        "cgan_uc": special.softmax(sharpness * logits, axis=1).astype(np.float32),
        "softmax": special.softmax(logits, axis=1),
        "climatology": np.full((1000, 3), 1 / 3),
    }
    features = pd.DataFrame({"x": logits[:, 0]}, index=np.arange(1000) + 5)
    classes = ["a", "b", AWKWARD]
    return evaluate_classification(probabilities, actual, classes, uncertainty or {}, RUN, features, draw_spread)


def test_classes_are_ranked_by_a_models_own_uncertainty_or_else_entropy(tmp_path):
    metrics, page = written(classify(1, 1e-9, {"cgan_uc": np.zeros(1000)}), tmp_path)
    assert metrics["verdict"]["passed"]
    assert set(metrics["models"]["cgan_uc"]) == {"accuracy", "nll", "ece", "error_auroc"}
    assert metrics["models"]["cgan_uc"]["error_auroc"] == 0.5
    assert metrics["models"]["softmax"]["error_auroc"] > 0.7
    assert "predicted class: &lt;script&gt;" in page


def test_a_bad_classifier_fails_for_each_reason():
    reasons = classify(sharpness=20, draw_spread=0).verdict.reasons
    faults = [reason.split(":")[0] for reason in reasons]
    assert faults == ["IGNORES ITS NOISE", "MISCALIBRATED", "LOSES TO CLIMATOLOGY"]


def test_a_classifier_without_errors_has_no_auroc(tmp_path):
    actual = np.arange(10) % 2
    probabilities = {"cgan_uc": np.eye(3)[actual]}
    evaluation = evaluate_classification(probabilities, actual, [*"abc"], {}, RunFacts("Exact"), None, 0.1)
    metrics, _ = written(evaluation, tmp_path)
    assert metrics["models"] == {"cgan_uc": {"accuracy": 1, "nll": 0, "ece": 0}}


def test_reporting_loads_neither_tensorflow_nor_pyplot(tmp_path):
    script = """
import sys
from cganuc_tf.evaluation import classification, regression, result, returns, verdict
run = result.RunFacts("Title", settings={"rate": 0.1})
result.Evaluation(verdict.Verdict([]), {"models": {}}, [], {}, run).write(sys.argv[1])
print({"tensorflow", "keras", "matplotlib.pyplot"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == "set()"
