"""How time and memory grow with the input."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from timing import inputs
from timing.processes import Bench, Result

FACTORS = (1, 10, 100)
PART_ROWS = 250_000
SHORT_TRAINING = ("--feature_epochs=1", "--gan_epochs=0")


def line(work: str, sizes: Sequence[int], unit: str, seconds: Sequence[float], largest: Result | None = None) -> str:
    memory = f"; {largest['megabytes']:,.0f} MB at the largest" if largest else ""
    times = ", ".join(f"{each:.3g}" for each in seconds)
    return f"{work}, on {' / '.join(f'{size:,}' for size in sizes)} {unit}: {times} s{memory}"


def commands(work: str, sizes: Sequence[int], unit: str, results: list[Result]) -> str:
    return line(work, sizes, unit, [each["wall"] for each in results], results[-1])


def table_file(folder: Path, rows: int) -> Path:
    x, y = inputs.table(rows, 2)
    pd.DataFrame(x).add_prefix("x").assign(y=y).to_csv(
        path := folder / f"table{rows}.csv", index=False, float_format="%.6f"
    )
    return path


def parquet_folder(folder: Path, files: int) -> Path:
    (path := folder / f"parts{files}").mkdir()
    for number in range(files):
        x, y = inputs.table(PART_ROWS, 10 + number)
        pd.DataFrame(x).add_prefix("x").assign(y=y).to_parquet(path / f"{number}.parquet")
    return path


def price_file(folder: Path, days: int, symbols: int = 1) -> Path:
    closes = 100 * np.exp(0.01 * np.random.default_rng(0).standard_t(5, (days, symbols)).cumsum(axis=0))
    dates = pd.date_range(end="2020-12-31", periods=days, name="Date")
    names = ["Close"] if symbols == 1 else [f"S{index}" for index in range(symbols)]
    pd.DataFrame(closes, dates, names).to_csv(path := folder / f"prices{days}x{symbols}.csv")
    return path


def tables(bench: Bench) -> Iterator[str]:
    """reading, inspect and predict on CSV tables; commands include their imports"""
    sizes = [10_000 * factor for factor in FACTORS]
    files = [table_file(bench.folder, rows) for rows in sizes]
    read = bench.job("ours.reading", files, False)
    yield line("read_table", sizes, "rows", read["seconds"], read)
    yield commands(
        "inspect", sizes, "rows", [bench.command("inspect", f"--data={each}", "--target=y") for each in files]
    )
    bench.job("ours.small_model", bench.folder)
    flags = f"--model={bench.folder}/model", f"--output={bench.folder}/answers.csv"
    yield commands("predict", sizes, "rows", [bench.command("predict", f"--data={each}", *flags) for each in files])


def streaming(bench: Bench) -> Iterator[str]:
    """`cganuc run` on folders of Parquet files, with a short schedule"""
    for files in (8, 32):
        flags = (
            "--target=y",
            f"--out={bench.folder}/streamed{files}",
            "--feature_members=4",
            "--feature_batch_size=2048",
        )
        result = bench.command("run", f"--data={parquet_folder(bench.folder, files)}", *flags, *SHORT_TRAINING)
        yield commands("run", [files * PART_ROWS], "rows", [result])


def reports(bench: Bench) -> Iterator[str]:
    """the step of `cganuc run` that scores a table's test rows and writes the report"""
    sizes, seconds, out = [200 * factor for factor in FACTORS], [], bench.folder / "report"
    for rows in sizes:
        data = table_file(bench.folder, 5 * rows)
        result = bench.command("run", f"--data={data}", "--target=y", f"--out={out}{rows}", *SHORT_TRAINING)
        steps = json.loads(Path(f"{out}{rows}/run.json").read_text())["steps"]
        seconds += [step["seconds"] for step in steps if step["name"] == "evaluate"]
    yield line("the report", sizes, "test rows", seconds, result)


def prices(bench: Bench) -> Iterator[str]:
    """reading and backtest on prices; the backtest trains on 1,000 days and forecasts 100"""
    sizes = [1000 * factor for factor in FACTORS]
    read = bench.job("ours.reading", [price_file(bench.folder, days) for days in sizes], True)
    yield line("read_prices", sizes, "days", read["seconds"], read)
    flags = "--test_from=2020-09-22", f"--out={bench.folder}/backtest"
    runs = [bench.command("backtest", f"--data={price_file(bench.folder, 1100, each)}", *flags) for each in FACTORS]
    yield commands("backtest", FACTORS, "symbols", runs)


def storing(bench: Bench) -> Iterator[str]:
    """saving, loading and exporting ever wider models"""
    result = bench.job("ours.storing", bench.folder, [32, 125, 420])
    yield from (line(work, result["weights"], "weights", result[work]) for work in ("save", "load", "export"))


def many_fits(bench: Bench) -> Iterator[str]:
    """a hundred short fits and predictions in one process"""
    result = bench.job("ours.many_fits", 100)
    for start in (10, 90):
        seconds, peak = np.median(result["seconds"][start : start + 10]), result["peaks"][start + 9]
        yield f"fits {start + 1} to {start + 10}: {seconds:.2f} s each; {peak:,.0f} MB by then"


ALL = (tables, streaming, reports, prices, storing, many_fits)
