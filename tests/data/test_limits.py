"""Input past each stated limit is refused by a process that has far too little memory to take it in."""

import gzip
import os
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from cganuc_tf import limits
from cganuc_tf.data.image_decoding import MAX_IMAGE_PIXELS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")

# The cap counts from what the libraries have mapped once they are loaded, which differs between machines.
UNDER_A_CAP = """
import re, resource, sys
import pandas, pyarrow.parquet
from cganuc_tf.pipelines.cli import main
{prepare}
used = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + 200 * 2**20,) * 2)
{attempt}
"""
STORED = Path(__file__).parents[1] / "stored" / "format_1"
TABLE = ("run", "--target", "y", "--data")


def under_a_cap(folder, words=(), prepare="", attempt="sys.exit(main())"):
    program = UNDER_A_CAP.format(prepare=prepare, attempt=attempt)
    # Arrow's own allocator reserves a gigabyte at a time.
    environment = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", program, *words]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def repeated(path, header, block, count):
    """A gzip file may be many joined end to end, so a vast one takes no time to write."""
    path.write_bytes(gzip.compress(header) + gzip.compress(block) * count)
    return *TABLE, path.name


def many_lines(folder, end=b"\n"):
    return repeated(folder / "t.csv.gz", b"x,y" + end, (b"1.25,2.5" + end) * 10**6, limits.MAX_ROWS // 10**6 + 1)


def many_lines_of_an_old_mac(folder):
    return many_lines(folder, b"\r")


def many_columns(folder):
    line = b"1," * limits.MAX_COLUMNS + b"y\n"
    return repeated(folder / "t.csv.gz", line, line * 100, 200)


def many_bytes(folder):
    with (folder / "t.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    return "inspect", "--data", "t.csv"


def many_parquet_rows(folder):
    block = pa.table({"Close": pa.nulls(10**6, pa.float64())})
    with pa.parquet.ParquetWriter(folder / "t.parquet", block.schema) as writer:
        for _ in range(limits.MAX_ROWS // 10**6 + 1):
            writer.write_table(block)
    return "inspect", "--data", "t.parquet"


def many_workbook_columns(folder):
    workbook = openpyxl.Workbook()
    for row in range(1, 5001):
        workbook.active.cell(row, limits.MAX_COLUMNS + 1, 1)
    workbook.save(folder / "t.xlsx")
    return *TABLE, "t.xlsx"


def many_draws(folder):
    return "run", "--draws", str(limits.MAX_DRAWS_PER_ROW + 1)


def many_pixels(folder):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    side = int(MAX_IMAGE_PIXELS**0.5) + 1
    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0))
    pixels = chunk(b"IDAT" + zlib.compress(bytes(side * (side // 8 + 2))))
    with zipfile.ZipFile(folder / "photos.zip", "w") as archive:
        archive.writestr("cat/1.png", b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND"))
    return "inspect", "--pipeline", "image", "--data", "photos.zip"


@pytest.mark.parametrize(
    ("write", "limit"),
    [
        (many_lines, f"{limits.MAX_ROWS:,} rows"),
        (many_lines_of_an_old_mac, f"{limits.MAX_ROWS:,} rows"),
        (many_parquet_rows, f"{limits.MAX_ROWS:,} rows"),
        (many_columns, f"{limits.MAX_COLUMNS:,} columns"),
        (many_workbook_columns, f"{limits.MAX_COLUMNS:,} columns"),
        (many_bytes, f"{limits.MAX_FILE_BYTES:,} bytes"),
        (many_draws, f"{limits.MAX_DRAWS_PER_ROW:,}"),
        (many_pixels, f"{MAX_IMAGE_PIXELS:,} pixels"),
    ],
)
def test_the_command_line_names_the_limit(tmp_path, write, limit):
    done = under_a_cap(tmp_path, write(tmp_path))
    assert done.returncode == 2 and limit in done.stderr and "Traceback" not in done.stderr, done.stderr[:2000]


def test_the_limits_that_are_checked_once_tensorflow_is_loaded(tmp_path):
    many_pixels(tmp_path)
    prepare = f"""
import numpy as np, pytest
from cganuc_tf import CGANRegressor, UserError, load
model, shops = load({str(STORED / "numbers")!r}), np.arange({limits.MAX_CATEGORIES + 1}).repeat(2)
rows = pandas.DataFrame(dict(shop=np.char.add("s", shops.astype(str)), size=1.0, town="", day=pandas.Timestamp(0)))
"""
    attempt = f"""
with pytest.raises(UserError, match="'shop' has .* categories; the limit is {limits.MAX_CATEGORIES:,}"):
    CGANRegressor(group_column=None).fit(rows, shops / 7)
with pytest.raises(UserError, match="n_draws .* {limits.MAX_DRAWS_PER_ROW:,}"):
    model.predict_distribution(rows[:1], n_draws=10**10)
with pytest.raises(UserError, match="the limit is {limits.MAX_KEPT_DRAWS:,}"):
    model.predict_distribution(rows, n_draws={limits.MAX_DRAWS_PER_ROW})
sys.exit(main())
"""
    done = under_a_cap(tmp_path, ["run", "--pipeline", "image", "--data", "photos.zip"], prepare, attempt)
    assert done.returncode == 2 and f"{MAX_IMAGE_PIXELS:,} pixels" in done.stderr, done.stderr[:2000]
