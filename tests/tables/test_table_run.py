import json

import numpy as np
import pandas as pd
import pytest
from command_line import cganuc

from cganuc_tf import load, read_table
from cganuc_tf.data.options import TableOptions
from cganuc_tf.data.table_ingest import ingest

QUICK = ("--feature_members", 4, "--feature_epochs", 15, "--gan_epochs", 1, "--draws", 200)


@pytest.fixture(scope="module")
def table():
    rng, rows = np.random.default_rng(0), 500
    size, town = rng.normal(size=rows).round(4), rng.choice(["<b>north</b>", "007", "south"], rows)
    price = (100 + 10 * size + 20 * (town == "007") + 3 * rng.normal(size=rows)).round(2)
    return pd.DataFrame(
        {
            "id": np.arange(1, rows + 1),
            "day": pd.date_range("2021-01-01", periods=rows),
            "agent": rng.integers(30, size=rows),
            "size": size,
            "town": town,
            "price": price,
            "rooms": rng.poisson(np.exp(1 + size / 2)),
            "band": np.where(price + 5 * rng.normal(size=rows) > 105, "=HIGH()", "low"),
        }
    )


def run(folder, file, *flags):
    assert cganuc("run", "--pipeline", "table", "--data", file, "--out", folder / "out", *flags, *QUICK) == 0
    return json.loads((folder / "out/metrics.json").read_text()), pd.read_csv(folder / "out/predictions.csv")


def test_a_number_from_a_csv_file_and_predictions_for_a_new_one(table, tmp_path, capsys):
    file = tmp_path / "homes.csv"
    table.assign(price=table["price"].mask(table.index == 2)).to_csv(file, index=False, sep=";", decimal=",")
    metrics, predictions = run(tmp_path, file, "--target", "price", "--conformal", 0.8, "--time_column", "none")
    said = capsys.readouterr().err
    assert said.index("Left out as identifiers") < said.index("feature-train: started")
    assert "Split at random" in said and "as a number" in said and "the first being row 3" in said
    assert metrics["verdict"]["passed"] and set(metrics["models"]) == {"cgan_uc", "boosting", "climatology"}
    assert metrics["models"]["cgan_uc"]["rmse"] < 4.5
    np.testing.assert_array_equal(predictions["actual"], table["price"].to_numpy()[predictions["row"] - 1])
    assert predictions["actual"].between(predictions["lower"], predictions["upper"]).mean() == pytest.approx(
        0.8, abs=0.13
    )
    assert "<b>north" not in (tmp_path / "out/report.html").read_text()

    # Alone in a file, 007 looks like a number; the model knows that the column is text.
    known = predictions[table["town"].to_numpy()[predictions["row"] - 1] == "007"].head(3)
    new = table.iloc[[*known["row"] - 1, 0]].drop(columns=["id", "price"]).iloc[:, ::-1].assign(town="007")
    new.assign(size=[*new["size"][:3], 99]).to_csv(tmp_path / "new.csv", index=False)
    assert (
        cganuc("predict", "--model", tmp_path / "out", "--data", tmp_path / "new.csv", "--output", tmp_path / "a.csv")
        == 0
    )
    answers = pd.read_csv(tmp_path / "a.csv")
    np.testing.assert_allclose(answers["q05"][:3], known["q05"], rtol=1e-5)
    assert answers["unfamiliar"].tolist() == [False, False, False, True]
    np.testing.assert_allclose(
        load(tmp_path / "out").predict(read_table(file).loc[known["row"]]), known["mean"], rtol=1e-5
    )
    assert cganuc("predict", "--model", tmp_path / "out", "--data", file, "--output", file) == 2


def test_classes_from_a_workbook_split_by_group(table, tmp_path):
    table.assign(band=table["band"].str.replace("=", "+")).to_excel(tmp_path / "homes.xlsx", index=False)
    flags = ("--target", "band", "--group_column", "agent", "--conformal", 0.9)
    metrics, predictions = run(tmp_path, tmp_path / "homes.xlsx", *flags)
    assert metrics["models"]["cgan_uc"]["accuracy"] > 0.78 and "softmax" in metrics["models"]
    assert set(predictions["label"]) == {"'+HIGH()", "low"}
    is_test = table["id"].isin(predictions["row"])
    assert not set(table["agent"][is_test]) & set(table["agent"][~is_test])
    assert all(label.lstrip("'") in json.loads(labels) for label, labels in predictions[["label", "label_set"]].values)


def test_two_targets_from_parquet_split_by_time(table, tmp_path):
    table.to_parquet(tmp_path / "homes.parquet")
    metrics, predictions = run(tmp_path, tmp_path / "homes.parquet", "--target", "price,rooms", "--time_column", "day")
    assert predictions["row"].tolist() == list(range(401, 501))
    assert metrics["models"]["cgan_uc"]["energy_score"] < metrics["models"]["climatology"]["energy_score"]
    assert (predictions["rooms_q01"] >= 0).all() and {"price_actual", "rooms_mean"} <= set(predictions)


def test_a_dated_table_is_tested_on_its_latest_rows_and_refitted_on_all(table, tmp_path, capsys):
    trending = table[["day", "size"]].assign(price=table["price"] + 0.2 * table.index)
    trending.sample(frac=1, random_state=0).to_csv(tmp_path / "homes.csv", index=False)
    metrics, predictions = run(tmp_path, tmp_path / "homes.csv", "--target", "price", "--conformal", 0.8)
    assert "Split by time (day)" in capsys.readouterr().err
    assert read_table(tmp_path / "homes.csv")["day"][predictions["row"]].min() == table["day"][400]
    assert metrics["models"]["cgan_uc"]["coverage_90"] == pytest.approx(0.9, abs=0.1)
    delivered = load(tmp_path / "out")
    trend = delivered.predictor_.coding.trend
    assert pd.Timestamp(trend.start + trend.span, unit="s") >= table["day"][495]
    low, high = delivered.predict_interval(trending, 0.8, conformal=True)
    assert trending["price"].between(low, high).mean() == pytest.approx(0.8, abs=0.1)
    assert {path.suffix for path in (tmp_path / "out/model").iterdir()} == {".json", ".keras"}


def test_a_leaking_column_is_refused_unless_it_is_kept_or_ignored(table, tmp_path, capsys):
    table[["size", "price"]].assign(tax=table["price"] * 0.2).to_csv(tmp_path / "homes.csv", index=False)
    assert cganuc("run", "--data", tmp_path / "homes.csv", "--target", "price", "--out", tmp_path / "out") == 2
    assert "--keep_columns tax" in capsys.readouterr().err
    for flag, expected in {"--keep_columns": ["size", "tax"], "--ignore_columns": ["size"]}.items():
        options = TableOptions(("price",), **{flag[2:]: ("tax",)})
        assert ingest(tmp_path / "homes.csv", "homes", options, 0, tmp_path).feature_names == expected


def test_inspect_names_the_task_and_a_column_that_gives_the_target_away(table, tmp_path, capsys):
    table.assign(tax=table["price"] * 0.2).to_csv(tmp_path / "homes.tsv", sep="\t", index=False)
    assert cganuc("inspect", "--data", tmp_path / "homes.tsv", "--target", "price", "--json") == 0
    understood = json.loads(capsys.readouterr().out)
    assert understood["task"] == "regression" and "id" not in understood["features"]
    assert any("can be read off" in note and "tax" in note for note in understood["notes"])


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (500, ["--target", "cost"], "no column 'cost'"),
        (500, ["--target", "town", "--task", "regression"], "holds string values"),
        (500, ["--target", "price", "--conformal", 0.999], "needs 999 conformal rows"),
        (12, ["--target", "price"], "20 are needed"),
    ],
)
def test_mistakes_are_refused_before_training(table, tmp_path, capsys, rows, flags, message):
    table.head(rows).to_csv(tmp_path / "homes.csv", index=False)
    assert cganuc("run", "--data", tmp_path / "homes.csv", "--out", tmp_path / "out", *flags) == 2
    said = capsys.readouterr().err
    assert message in said and "homes.csv" in said and "feature-train" not in said
