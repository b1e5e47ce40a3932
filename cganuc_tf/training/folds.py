"""Which rows are kept from which member, so that their errors show how the model does on new rows."""

import numpy as np

MOST_HELD_OUT_ROWS = 30_000
LARGEST_SHARE_LOST = 0.2
LARGEST_SHARE_LOST_FOR_ALL = 0.25


def hold_out(
    groups: np.ndarray, members: int, rng: np.random.Generator, needs_all: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Keeps each chosen group from several members.

    Several, because their disagreement on a row shows how much of their error an ensemble averages away.

    Args:
        groups: `[rows]` integers from 0.
        members: The size of the ensemble.
        rng: Chooses.
        needs_all: Whether to choose every group, if the ensemble is large enough to afford it.

    Returns:
        The `[held]` held-out rows, and for each the `[held, holders]` members that must not train on it.
    """
    holders = 3 if members >= 12 else 2
    share = min(1.0, LARGEST_SHARE_LOST * members / holders, MOST_HELD_OUT_ROWS / len(groups))
    if needs_all and holders / members <= LARGEST_SHARE_LOST_FOR_ALL:
        share = 1.0
    chosen = np.unique(groups[some_groups(groups, share, rng)])
    # Dealing shuffled members keeps their loads even; a short deck would give one group a member twice.
    hands = members // holders
    decks = rng.permuted(np.tile(np.arange(members), (-(-len(chosen) // hands), 1)), axis=1)
    dealt = rng.permutation(decks[:, : hands * holders].reshape(-1, holders)[: len(chosen)])
    rows = np.flatnonzero(np.isin(groups, chosen))
    return rows, dealt[np.searchsorted(chosen, groups[rows])]


def some_groups(groups: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A `[rows]` mask of whole groups: about `share` of them, and at least one."""
    names = np.unique(groups)
    return np.isin(groups, rng.permutation(names)[: max(1, round(share * len(names)))])


def mean_and_error(values: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """The weighted mean of `[rows]` values and its standard error, with rows of one group dependent."""
    mean = np.average(values, weights=weights)
    by_group = np.bincount(groups, weights * (values - mean))
    return float(mean), float(np.sqrt(np.square(by_group).sum()) / weights.sum())
