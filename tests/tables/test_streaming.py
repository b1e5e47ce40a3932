import json

import numpy as np
import pandas as pd
import pytest
from command_line import cganuc
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from cganuc_tf import limits, load, read_table
from cganuc_tf.coding.streamed_rows import read_training_table
from cganuc_tf.coding.table_fitting import table_examples
from cganuc_tf.data import parquet_files, row_blocks, table_ingest
from cganuc_tf.data.options import TableOptions
from cganuc_tf.data.table_dataset import STREAMED_FOLDER, TableDataset
from cganuc_tf.errors import UserError

ROWS, SAMPLE = 6000, 600


@pytest.fixture(scope="module", autouse=True)
def low_bounds():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "MAX_ROWS_IN_MEMORY", SAMPLE)
        patch.setattr(parquet_files, "BATCH_ROWS", 1000)
        patch.setattr(table_ingest, "MOST_BLOCK_ROWS", 1000)
        yield


def homes(seed=0):
    rng = np.random.default_rng(seed)
    size, town = rng.normal(size=ROWS), rng.choice(["north", "south"], ROWS)
    price = 100 + 10 * size + 20 * (town == "north") + 3 * rng.normal(size=ROWS)
    return pd.DataFrame({"size": size, "town": town, "price": price}, pd.RangeIndex(1, ROWS + 1))


def ingested(table, folder, seed=0, target=("price",), **options):
    """The stored sample, and the blocks of streamed rows."""
    table.to_parquet(folder / "t.parquet", index=False)
    table_ingest.ingest(folder / "t.parquet", "t", TableOptions(target, **options), seed, folder)
    blocks = [row_blocks.read_block(path) for path in row_blocks.block_paths(folder / STREAMED_FOLDER)]
    return TableDataset.read(folder), blocks


def dataset_examples(directory, seed):
    table, streamed = read_training_table(directory)
    coding, examples = table_examples(table, seed)
    return coding, streamed.select_examples(coding, examples)


def streamed_and_held(table, dataset, blocks):
    streamed = pd.concat(blocks)
    assert streamed.index.is_unique and len(streamed) == dataset.streamed.rows
    np.testing.assert_array_equal(streamed["price"], table.loc[streamed.index, "price"])
    held = {part: rows.index for part, rows in dataset.parts.items()} | {
        "calibration": dataset.streamed.calibration_rows
    }
    return table.loc[streamed.index], {part: table.loc[rows] for part, rows in held.items()}


@settings(max_examples=6)
@given(st.integers(0, 99), st.sampled_from([1, 2, 5]))
def test_no_streamed_row_copies_a_held_out_one(tmp_path_factory, seed, copies):
    table = homes(seed).iloc[np.arange(ROWS) % (ROWS // copies)].set_axis(homes().index).assign(id=np.arange(ROWS))
    dataset, blocks = ingested(table, tmp_path_factory.mktemp("copies"), seed, conformal=0.8)
    streamed, held = streamed_and_held(table, dataset, blocks)
    apart = pd.concat([held["test"], held["conformal"], held["calibration"]])
    assert set(streamed.index) == set(table.index[~table["price"].isin(apart["price"])])
    assert not set(held["training"]["price"]) & {*held["test"]["price"], *held["conformal"]["price"]}


@settings(max_examples=8)
@given(st.integers(0, 99), st.sampled_from([12, 60, 2000]), st.sampled_from(["int64", "float64", "str"]))
def test_no_streamed_row_shares_a_held_out_group(tmp_path_factory, seed, groups, dtype):
    agent = np.sort(np.random.default_rng(seed).integers(groups, size=ROWS))
    table = homes(seed).assign(agent=agent).astype({"agent": dtype})
    if dtype != "int64":
        table["agent"] = table["agent"].mask(agent == 3)
    dataset, blocks = ingested(table, tmp_path_factory.mktemp("groups"), seed, group_column="agent", conformal=0.8)
    streamed, held = streamed_and_held(table.assign(agent=agent), dataset, blocks)
    test, conformal, calibration = (set(held[part]["agent"]) for part in ("test", "conformal", "calibration"))
    assert set(streamed["agent"]) == set(agent) - test - conformal - calibration
    assert not set(held["training"]["agent"]) & (test | conformal)
    assert len(calibration) >= 2 and len(streamed) > 0.35 * ROWS


@settings(max_examples=6)
@given(st.integers(0, 99), st.sampled_from([15, 3000]), st.sampled_from([None, 0.8]))
def test_streamed_rows_come_before_the_test_and_outside_calibration(tmp_path_factory, seed, days, conformal):
    day = pd.Timestamp("2020") + pd.to_timedelta(np.random.default_rng(seed).integers(days, size=ROWS), "D")
    table = homes(seed).assign(day=day)
    dataset, blocks = ingested(table, tmp_path_factory.mktemp("time"), seed, time_column="day", conformal=conformal)
    streamed, held = streamed_and_held(table, dataset, blocks)
    assert max(streamed["day"].max(), held["training"]["day"].max()) < held.get("conformal", held["test"])["day"].min()
    assert not set(streamed["day"]) & set(held["calibration"]["day"])
    # In the order of time, calibration rows lie in a few unbroken stretches.
    is_streamed = pd.concat([streamed.assign(s=1), held["calibration"].assign(s=0)]).sort_values("day")["s"]
    assert is_streamed.diff().abs().sum() <= 10 and len(streamed) > 0.4 * ROWS


def test_rows_that_repeat_by_nature_keep_their_frequency(tmp_path):
    table = homes().assign(size=0.0, price=np.arange(ROWS) % 5)
    dataset, blocks = ingested(table, tmp_path)
    streamed, held = streamed_and_held(table, dataset, blocks)
    is_tested = pd.MultiIndex.from_frame(table).isin(pd.MultiIndex.from_frame(held["test"]))
    assert sorted([*streamed.index, *held["calibration"].index]) == table.index[~is_tested].tolist()


@pytest.mark.parametrize("open_files", [128, 2])
def test_the_sample_and_each_block_of_a_sorted_file_are_uniform(tmp_path, monkeypatch, open_files):
    monkeypatch.setattr(row_blocks, "MOST_OPEN_FILES", open_files)
    table = homes().sort_values("price").set_axis(homes().index)
    dataset, blocks = ingested(table, tmp_path)
    assert len(streamed_and_held(table, dataset, blocks)[0]) == ROWS - SAMPLE * 0.28
    assert len(blocks) >= 6 and np.ptp([len(block) for block in blocks]) <= 2
    for rows in (dataset.parts["training"], *blocks):
        assert stats.kstest(rows.index / ROWS, "uniform").pvalue > 0.001
    coding, examples = dataset_examples(tmp_path, 0)
    inputs, targets = examples.more.block(1)
    np.testing.assert_array_equal(inputs, examples.more.block(1)[0])
    assert abs(stats.spearmanr(targets[:, 0], np.arange(len(targets))).statistic) < 0.12
    known = coding.encode(coding.raw_inputs(blocks[1].sort_values("price"))).inputs
    np.testing.assert_allclose(inputs[np.argsort(targets[:, 0])], known, atol=1e-6)


def test_the_coding_covers_what_the_sample_missed(tmp_path):
    table = homes().assign(rooms=np.arange(ROWS) % 4.0, flat=0.0, lift=None)
    table.loc[10, "rooms"], table.loc[20, "price"], table.loc[30, "price"] = 1.5, -5.0, 900.0
    table.loc[40, "size"], table.loc[50, "flat"], table.loc[60, "lift"] = np.nan, 1.0, True
    table.loc[[70, 5000], "town"], table.loc[80, "town"] = "east", "west"
    dataset, _ = ingested(table, tmp_path, target=("price", "rooms"))
    assert len(dataset.parts["training"]) < 0.8 * SAMPLE + 25
    coding, examples = dataset_examples(tmp_path, 0)
    price, rooms = coding.supports
    assert price.low is None and price.values[-1] == 900 and not rooms.is_whole
    assert coding.categories[0].compute_codes(["east", "north", "south", "west"]).numpy().tolist() == [0, 1, 2, 3]
    # One missing value, or one row of a category, is too little to learn from.
    strangeness = coding.encode(coding.raw_inputs(table.loc[[70, 40, 80]])).strangeness.numpy()
    assert (strangeness[:, 0] > 0).tolist() == [False, True, True]
    assert len(coding.numbers.kept) == 3
    assert all(np.isfinite(each).all() for n in range(examples.more.blocks) for each in examples.more.block(n))


@pytest.mark.parametrize("labels", [["a", "b", "c", "d"], [0, 1, 2, 3], [False, True]])
def test_rare_classes_and_rows_without_a_target(tmp_path, labels):
    band = pd.Series([labels[0]] * ROWS, homes().index, object)
    band[[100 * (1 + rare) for rare in range(len(labels) - 1)]], band[[7, *range(3000, 4000)]] = labels[1:], None
    dataset, blocks = ingested(homes().assign(band=band), tmp_path, target=("band",), task="classification")
    assert "1,001 row(s) with no target, the first being row 7" in dataset.notes[0]
    coding, examples = dataset_examples(tmp_path, 0)
    assert list(map(repr, coding.classes)) == list(map(repr, labels)) == list(map(repr, dataset.labels()))
    targets = np.concatenate([examples.targets, *(examples.more.block(n)[1] for n in range(len(blocks)))])
    assert targets.sum(axis=0).tolist() == [len(targets) - len(labels) + 1] + [1] * (len(labels) - 1)


def test_few_labelled_rows_of_a_large_table_are_all_kept_in_memory(tmp_path):
    table = homes().assign(price=homes()["price"].where(homes().index % 20 == 0))
    dataset, blocks = ingested(table, tmp_path)
    assert dataset.streamed is None and not blocks and sum(map(len, dataset.parts.values())) == ROWS / 20


def test_a_missing_time_outside_the_sample_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"t\.parquet.*empty in row 4321"):
        ingested(
            homes().assign(day=np.where(homes().index == 4321, np.nan, homes().index)), tmp_path, time_column="day"
        )


def test_inspect_counts_every_row_and_knows_row_numbers_in_a_sample(tmp_path, capsys):
    table = homes().assign(n=np.random.default_rng(0).permutation(ROWS), rooms=np.arange(ROWS) % 2, day=pd.NaT)
    table.loc[5, ["rooms", "size", "day"]] = 7, np.nan, pd.Timestamp("2024-01-31")
    table.to_parquet(tmp_path / "t.parquet", index=False)
    assert cganuc("inspect", "--data", tmp_path / "t.parquet", "--target", "rooms", "--json") == 0
    understood = json.loads(capsys.readouterr().out)
    columns = understood["columns"]
    assert (understood["rows"], columns["size"]["missing"], columns["rooms"]["max"]) == (ROWS, 1, 7)
    assert columns["price"]["min"] == table["price"].min() and columns["day"]["max"].startswith("2024-01-31")
    assert understood["task"] == "regression" and "n" not in understood["features"]
    assert "sample of 600 rows" in understood["notes"][0]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A folder of files sorted by their target, and a run on it."""
    folder = tmp_path_factory.mktemp("run")
    (folder / "homes").mkdir()
    table = homes().sort_values("price")
    for part in range(3):
        table[2000 * part : 2000 * (part + 1)].to_parquet(folder / f"homes/{part}.parquet", index=False)
    quick = ("--feature_members", 4, "--feature_epochs", 10, "--gan_epochs", 1, "--draws", 100)
    assert cganuc("run", "--data", folder / "homes", "--target", "price", "--out", folder / "out", *quick) == 0
    return folder


def test_a_sorted_folder_trains_and_the_report_says_on_what(run):
    metrics = json.loads((run / "out/metrics.json").read_text())
    assert metrics["verdict"]["passed"] and metrics["models"]["cgan_uc"]["rmse"] < 3.5
    assert "baselines learn from a sample of only 4" in (run / "out/report.html").read_text()
    predictions = pd.read_csv(run / "out/predictions.csv")
    np.testing.assert_allclose(predictions["actual"], read_table(run / "homes").loc[predictions["row"], "price"])


def test_predictions_in_batches_are_those_made_in_memory(run):
    assert cganuc("predict", "--model", run / "out", "--data", run / "homes", "--output", run / "a.csv") == 0
    expected = load(run / "out").predict_frame(read_table(run / "homes"))
    written = pd.read_csv(run / "a.csv", index_col="row")
    pd.testing.assert_frame_equal(written, expected, check_dtype=False, check_names=False, rtol=1e-4)


def test_a_late_fault_leaves_the_earlier_output_in_place(run, tmp_path, capsys):
    homes().assign(size=[0.0] * (ROWS - 1) + [np.inf]).to_parquet(tmp_path / "new.parquet")
    earlier_output = "row,mean,unfamiliar\n1,0.5,False\n"
    (tmp_path / "a.csv").write_text(earlier_output)
    predict = ("predict", "--model", run / "out", "--data", tmp_path, "--output")
    for output, message in (("a.csv", "line 6000"), ("no/a.csv", "Cannot write"), ("new.parquet", "being read")):
        assert cganuc(*predict, tmp_path / output) == 2
        assert message in capsys.readouterr().err
    assert (tmp_path / "a.csv").read_text() == earlier_output and len(list(tmp_path.iterdir())) == 2
