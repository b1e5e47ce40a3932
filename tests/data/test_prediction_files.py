import gzip
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from command_line import cganuc
from PIL import Image

from cganuc_tf import UserError, load, read_table
from cganuc_tf.data.prediction_files import check_output_path, write_predictions
from cganuc_tf.data.prices import bundled_path

STORED = Path(__file__).parents[1] / "stored"
PREDICTIONS = pd.DataFrame({"row": [1, 2, 3], "mean": [0.5, -1.0, 2.0], "unfamiliar": [False, True, False]})
ROWS = "town,size,shop,day\nnorth,0.5,s1,2020-02-01\n,,,\nAverage,0.25,s2,2020-02-01\n"


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("new.csv").write_text(ROWS)


@pytest.mark.parametrize("name", ["p.csv", "p", "p.tsv", "p.csv.gz", "p.tsv.xz", "p.csv.bz2", "p.parquet", "p.PQ"])
def test_the_suffix_chooses_the_format_and_earlier_output_is_replaced(name):
    for batches in ([PREDICTIONS[:1]], [PREDICTIONS[:2], PREDICTIONS[2:]]):
        check_output_path(Path(name))
        assert write_predictions(batches, Path(name)) == sum(map(len, batches))
    is_parquet = name.endswith(("parquet", "PQ"))
    actual = pd.read_parquet(name) if is_parquet else pd.read_csv(name, sep="\t" if "tsv" in name else ",")
    pd.testing.assert_frame_equal(actual, PREDICTIONS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("train.csv", ROWS.encode()),
        ("annotated.csv", b"row,mean,unfamiliar,comment\n1,2,False,checked\n"),
        ("held_out.csv", b"row,actual,mean,unfamiliar\n"),
        ("statistics.csv", b"mean,stddev\n1,2\n"),
        ("train.csv.gz", gzip.compress(ROWS.encode(), mtime=0)),
        ("train.parquet", pd.DataFrame({"x": [1]}).to_parquet()),
        ("damaged.parquet", b"PAR1"),
        ("binary", b"\xff\x00"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_users_file_is_refused_before_the_model_is_opened(name, content, capsys):
    Path(name).write_bytes(content)
    assert cganuc("predict", "--model", ".", "--data", "new.csv", "--output", name) == 2
    assert "will not be replaced" in capsys.readouterr().err and Path(name).read_bytes() == content


@pytest.mark.parametrize(
    ("name", "message"), [("p.xlsx", "suffix"), ("p.json.gz", "suffix"), (".", "directory"), ("no/p.csv", "not exist")]
)
def test_an_unwritable_output_is_refused(name, message):
    with pytest.raises(UserError, match=message):
        check_output_path(Path(name))


def test_a_file_that_appears_during_prediction_is_kept():
    def generate_batches():
        yield PREDICTIONS
        Path("p.csv").write_text("mine")

    with pytest.raises(UserError, match="will not be replaced"):
        write_predictions(generate_batches(), Path("p.csv"))
    assert Path("p.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("model", "data", "flags", "row_count"),
    [
        ("numbers", "new.csv", ["--conformal=0.8"], 3),
        ("classes", "new.csv", [], 3),
        ("images", "image.png", [], 1),
        ("prices", bundled_path(), ["--weights=equal"], 10),
    ],
)
def test_each_kind_of_output_is_recognised_as_our_own(model, data, flags, row_count):
    Image.new("RGB", (8, 8)).save("image.png")
    assert cganuc("predict", "--model", STORED / "format_1" / model, "--data", data, "--output=p.parquet", *flags) == 0
    check_output_path(Path("p.parquet"))
    assert len(pd.read_parquet("p.parquet")) == row_count


def write_percent_workbook(fraction):
    workbook = openpyxl.Workbook()
    workbook.active.append(["town", "size", "shop", "day"])
    workbook.active.append(["north", fraction, 0.07, "2020-02-01"])
    workbook.active["B2"].number_format = workbook.active["C2"].number_format = "0%"
    workbook.save("new.xlsx")
    return read_table("new.xlsx", text_columns=["shop"])


def test_an_earlier_model_gets_a_workbooks_stored_fractions_even_if_saved_again():
    table = write_percent_workbook(0.2)
    load(STORED / "format_4/conformal").save("again")
    raw = load("again").predictor_.coding.raw_inputs(table)
    assert table.loc[1, ["size", "shop"]].tolist() == [20, "7%"]
    assert (raw["size"][0], raw["shop"][0]) == (0.2, "0.07")


def test_an_earlier_model_trained_on_points_gets_points():
    coding = load(STORED / "format_4/conformal").predictor_.coding
    coding.numbers.centres[-1] = 15.0  # the median of `size`
    np.testing.assert_array_equal(coding.raw_inputs(write_percent_workbook(0.35))["size"], [35])
