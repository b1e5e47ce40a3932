import json

import numpy as np
import pandas as pd
import pytest
from simulated_prices import closes_from, garch_returns

from cganuc_tf.data.price_dataset import PriceDataset
from cganuc_tf.evaluation.stock_study import StockStudy
from cganuc_tf.pipelines.cli import main


def test_the_study_trains_and_tabulates_every_model(tmp_path, capsys):
    closes_from(garch_returns(400, 0)).to_csv(tmp_path / "index.csv")
    quick = ["--seeds=1", "--depths=2", "--feature_epochs=2", "--gan_epochs=2"]
    assert main(["reproduce", "stock", *quick, f"--data={tmp_path / 'index.csv'}", f"--out={tmp_path / 'out'}"]) == 0
    table = pd.read_csv(tmp_path / "out" / "study.csv").set_index("model")
    assert set(table.index) == {
        "ann_2",
        "bnn_2",
        "cgan_uc_2",
        "calibrated",
        "calibrated_no_gan",
        "garch",
        "climatology",
    }
    assert table[["correlation", "rmse", "direction", "crps"]].notna().all(axis=None)
    metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())
    assert "coverage_90" not in metrics["models"]["ann_2"]
    assert "cgan_uc_2 has a lower RMSE than ann_2" in capsys.readouterr().out
    assert "Verdict" not in (tmp_path / "out" / "report.html").read_text()


def test_claims_follow_the_evidence_over_seeds():
    dataset, rng = PriceDataset(closes_from(garch_returns(900, 0)), "X", 300, 5, []), np.random.default_rng(0)
    study, outcomes = StockStudy(dataset), dataset.outcomes[:, None]
    for _ in range(2):
        noise = rng.normal(0, 0.02, (len(outcomes), 50, 5))
        study.add("garch", noise)
        study.add("ann_3", outcomes)
        study.add("bnn_3", noise)
        study.add_gan("cgan_uc_3", outcomes / 2 + noise / 2)
    claims = study.claims()
    assert claims["cgan_uc_3 has a lower RMSE than ann_3"]["finding"] == "reversed"
    assert claims["cgan_uc_3 has a lower CRPS than bnn_3"]["finding"] == "held"
    assert claims["cgan_uc_3 has a higher Sharpe ratio with its uncertainty"]["finding"] != "held"
    assert len(study.table()) == 8


@pytest.mark.parametrize(
    "words", [["bonds"], ["stock", "--depths=x"], ["stock", "--depths=1"], ["stock", "--recipes=x"]]
)
def test_mistakes_get_one_message(words, capsys):
    assert main(["reproduce", *words]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
