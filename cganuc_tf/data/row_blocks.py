"""Shuffles rows on disk, into blocks that each fit in memory."""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

MOST_OPEN_FILES = 128
_ROWS_DEALT_AT_ONCE = 65_536


def write_blocks(batches: Iterable[pd.DataFrame], count: int, folder: Path, seed: int) -> None:
    """Deals the rows at random into `count` files of nearly equal size, or fewer if there are fewer rows."""
    folder.mkdir()
    # Only booleans with gaps are objects, which Arrow would give no type in a batch of gaps.
    typed = (rows.astype({name: "boolean" for name in rows if rows[name].dtype == object}) for rows in batches)
    tables = (pa.Table.from_pandas(rows, preserve_index=True, nthreads=1) for rows in typed)
    _deal(tables, count, folder / "block", np.random.default_rng([seed, 6]))


def block_paths(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.arrows"))


def read_block(path: Path) -> pd.DataFrame:
    """A block's rows, indexed by their row in the table. Rows that were near each other still are."""
    return pa.concat_tables(_read(path)).to_pandas(use_threads=False)


def _deal(tables: Iterable[pa.Table], count: int, stem: Path, rng: np.random.Generator) -> None:
    """Past the files that may be open at once, each pile is dealt again."""
    blocks_in_pile = math.ceil(count / MOST_OPEN_FILES)
    paths = [stem.with_name(f"{stem.stem}-{pile:03}.arrows") for pile in range(math.ceil(count / blocks_in_pile))]
    dealt, options = 0, pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with ExitStack() as stack:
        writers: dict[Path, pa.ipc.RecordBatchStreamWriter] = {}
        for table in tables:
            shuffled = rng.permutation(len(table))
            for turn in range(min(len(paths), len(table))):
                path = paths[(dealt + turn) % len(paths)]
                if path not in writers:
                    file = stack.enter_context(pa.OSFile(str(path), "wb"))
                    writers[path] = stack.enter_context(pa.ipc.new_stream(file, table.schema, options=options))
                writers[path].write_table(table.take(shuffled[turn :: len(paths)]))
            dealt += len(table)
    if blocks_in_pile > 1:
        for path in writers:
            _deal(_read(path), blocks_in_pile, path, rng)
            path.unlink()


def _read(path: Path) -> Iterator[pa.Table]:
    """Yields a file's many small pieces, joined."""
    with pa.OSFile(str(path)) as file, pa.ipc.open_stream(file) as reader:
        pieces, rows = [], 0
        for piece in reader:
            pieces.append(piece)
            if (rows := rows + len(piece)) >= _ROWS_DEALT_AT_ONCE:
                yield pa.Table.from_batches(pieces).combine_chunks()
                pieces, rows = [], 0
        if pieces:
            yield pa.Table.from_batches(pieces).combine_chunks()
