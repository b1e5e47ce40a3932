import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cganuc_tf.data.splits import split_table
from cganuc_tf.errors import UserError

KEYS = st.lists(st.integers(0, 15), min_size=2, max_size=60).filter(lambda keys: len(set(keys)) > 1)


@given(KEYS, st.floats(0.05, 0.95), st.sampled_from([{}, {"group_column": "key"}, {"time_column": "key"}]))
def test_equal_rows_groups_and_times_stay_on_one_side(keys, share, by):
    frame = pd.DataFrame({"key": keys, "other": range(len(keys)) if by else 0})
    train, test = split_table(frame, test_share=share, seed=0, **by)
    assert sorted([*train, *test]) == list(range(len(keys)))
    assert len(train) and len(test)
    assert not set(frame["key"][train]) & set(frame["key"][test])
    if "time_column" in by:
        assert frame["key"][train].max() < frame["key"][test].min()


def test_classes_are_held_out_in_proportion_and_keep_training_rows():
    frame = pd.DataFrame({"x": range(101), "label": ["a"] * 80 + ["b"] * 20 + ["rare"]})
    _, test = split_table(frame, test_share=0.25, seed=1, stratify_column="label")
    assert frame["label"][test].value_counts().to_dict() == {"a": 20, "b": 5}


@given(st.integers(0, 1000))
def test_a_split_by_group_keeps_every_class_in_training(seed):
    frame = pd.DataFrame({"shop": np.arange(40) // 4, "label": ["rare"] + ["a"] * 39})
    train, _ = split_table(frame, test_share=0.5, seed=seed, group_column="shop", stratify_column="label")
    assert 0 in train


def test_the_seed_settles_the_split():
    frame = pd.DataFrame({"x": range(100)})
    first, again, other = (split_table(frame, test_share=0.2, seed=seed)[1].tolist() for seed in (0, 0, 1))
    assert first == again != other
    assert len(first) == 20


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"test_share": 1}, "between 0 and 1"),
        ({"group_column": "absent"}, "no column 'absent'"),
        ({"group_column": "same"}, "too few distinct"),
        ({"time_column": "same"}, "too few distinct"),
        ({"time_column": "text"}, "not dates or numbers"),
        ({"time_column": "gap"}, "empty in row 1"),
        ({"time_column": "gap", "group_column": "text"}, "not both"),
    ],
)
def test_impossible_splits_are_explained(settings, message):
    frame = pd.DataFrame({"same": 1, "text": ["a", "b"], "gap": [1, None]})
    with pytest.raises(UserError, match=message):
        split_table(frame, **{"test_share": 0.5, "seed": 0} | settings)
