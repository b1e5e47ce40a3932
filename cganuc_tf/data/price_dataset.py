"""Prices split by time, as the ingest step stores them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from cganuc_tf.data.market import read_price_files
from cganuc_tf.data.options import PriceOptions
from cganuc_tf.data.price_windows import later_returns, split_prices
from cganuc_tf.errors import UserError
from cganuc_tf.folders import read_json, write_json


@dataclass(frozen=True)
class PriceDataset:
    """Training sees `closes[:train_end]`. A forecast is made at each later close whose outcome is known.

    The last training row therefore starts more than a horizon before the first test forecast, and shares
    no day's return with it.
    """

    closes: pd.Series
    close_column: str
    train_end: int
    horizon: int
    notes: list[str]

    @property
    def origins(self) -> np.ndarray:
        """The positions of the held-out forecasts."""
        return np.arange(self.train_end, len(self.closes) - self.horizon)

    @property
    def outcomes(self) -> np.ndarray:
        """Their `[forecasts, horizon]` simple returns."""
        return later_returns(self.closes.to_numpy(), self.origins, self.horizon)

    def write(self, folder: Path) -> None:
        self.closes.rename("close").rename_axis("date").to_frame().to_parquet(folder / "closes.parquet")
        split = {"train_end": self.train_end, "horizon": self.horizon}
        schema = {"name": self.closes.name, "close_column": self.close_column, "notes": self.notes}
        write_json(folder / "split.json", split)
        write_json(folder / "schema.json", schema | {"columns": {"date": "date", "close": "number"}})
        parts = {"training": self.closes.iloc[: self.train_end], "test": self.closes.iloc[self.train_end :]}
        write_json(folder / "statistics.json", {name: price_statistics(part) for name, part in parts.items()})

    @classmethod
    def read(cls, folder: Path) -> Self:
        schema = read_json(folder / "schema.json")
        closes = pd.read_parquet(folder / "closes.parquet")["close"].rename(schema["name"])
        return cls(closes, schema["close_column"], notes=schema["notes"], **read_json(folder / "split.json"))


def price_statistics(closes: pd.Series) -> dict[str, object]:
    """Dates, and the distributions of closes and of daily returns, in values that JSON can hold."""
    return {
        "first_date": closes.index[0].date().isoformat(),
        "last_date": closes.index[-1].date().isoformat(),
        "closes": closes.describe().dropna().to_dict(),
        "daily_returns": closes.pct_change().describe().dropna().to_dict(),
    }


def prepare_prices(
    path: Path, name: str, options: PriceOptions, test_from: str | None, horizon: int, window: int | None
) -> PriceDataset:
    """Reads and splits one symbol's prices. The prices go by `name` unless the file gives their symbol."""
    (file,) = read_price_files(path, options).values()
    try:
        train_end = split_prices(file.closes, horizon, test_from, window)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    return PriceDataset(
        file.closes.rename(file.symbol or name), file.close_column, train_end, horizon, list(file.notes)
    )
