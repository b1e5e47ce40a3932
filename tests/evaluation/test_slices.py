import numpy as np
import pandas as pd
import pytest

from cganuc_tf.evaluation.slices import find_slices, split_column


@pytest.mark.parametrize(
    "values",
    [
        np.r_[np.arange(180.0), np.full(20, np.nan)],
        np.r_[np.zeros(120), np.arange(1, 81)],
        1e15 + np.arange(200.0),
        pd.array([*range(180), *[None] * 20], "Int64"),
        pd.array([True, False, None, True] * 50, "boolean"),
        pd.date_range("2020", periods=200, freq="min", tz="UTC"),
        pd.to_timedelta(np.arange(200), "h"),
        pd.Categorical([*"abcdefg", None] * 25),
    ],
)
def test_slices_hold_every_row_once(values):
    masks = split_column(pd.Series(values, index=np.arange(200) % 7))
    assert len(masks) > 1
    assert (np.sum(list(masks.values()), axis=0) == 1).all()


def test_the_column_that_hides_a_fault_comes_first_and_an_identifier_never():
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.normal(size=(1000, 20))).assign(
        identifier=np.arange(1000).astype(str), region=["north", "south"] * 500
    )
    hits = rng.random(1000) < np.tile([0.99, 0.81], 500)
    slices = find_slices(features, hits, np.full(1000, 0.9), 1000)
    assert [part.label for part in slices[:2]] == ["region: north", "region: south"]
    assert slices[1].observed.high < 0.9 < slices[0].observed.low
    assert not any(part.label.startswith("identifier") for part in slices)
