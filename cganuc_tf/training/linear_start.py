"""A start for a table with a rare class: each member begins as a logistic regression on its own rows.

A network cannot find the direction of risk from a dozen rows, but it can refine one that it is given.
"""

import numpy as np
from scipy import optimize, special

from cganuc_tf.examples import Examples
from cganuc_tf.training.calibration import compute_class_prior

MAX_RARE_ROW_COUNT = 100
MAX_RARE_FRACTION = 0.2  # of the mean class size
MAX_COEFFICIENT_COUNT = 1000
MAX_CLASS_ROW_COUNT = 2000
PENALTIES = (1000.0, 30.0, 6.0, 1.5)


def has_rare_class(examples: Examples) -> bool:
    """Whether some class has both few rows and a small fraction of them."""
    counts = examples.targets.sum(axis=0) if examples.are_classes else np.full(1, np.inf)
    return bool(counts.min() < min(MAX_RARE_ROW_COUNT, MAX_RARE_FRACTION * counts.mean()))


def fit_linear_start(
    examples: Examples, own_rows: list[np.ndarray], rng: np.random.Generator
) -> list[np.ndarray] | None:
    """Returns the kernel and the bias of a `MemberDense` on the numbers and flags, or None if there are too many.

    `own_rows` are each member's training rows. The penalty is the best one on the rows that the members held out.
    """
    column_count, class_count = examples.layout.numbers + examples.layout.flags, examples.targets.shape[1]
    if not 0 < column_count * class_count <= MAX_COEFFICIENT_COUNT:
        return None
    # Common classes are subsampled, and weighted to make up for it.
    rates = np.minimum(MAX_CLASS_ROW_COUNT / (examples.targets @ examples.targets.sum(axis=0)), 1)
    rows = np.flatnonzero(rng.random(len(rates)) < rates)
    inputs = np.column_stack([examples.inputs[rows, :column_count], np.ones(len(rows))])
    targets, weights = examples.targets[rows], examples.weights[rows] / rates[rows]
    is_own = np.array([np.isin(rows, own) for own in own_rows])
    start = np.zeros((len(own_rows), column_count + 1, class_count))
    start[:, -1] = np.log(compute_class_prior(examples.targets, examples.weights))

    def compute_loss(flat: np.ndarray, row_weights: np.ndarray, penalty: float) -> tuple[float, np.ndarray]:
        change = flat.reshape(start.shape)
        log_probabilities = special.log_softmax(inputs @ (start + change), axis=2)
        shrinkage = np.r_[np.full(column_count, penalty), 0.1 * bool(penalty)][:, None] * change
        gradient = inputs.T @ (row_weights[..., None] * (np.exp(log_probabilities) - targets)) + shrinkage
        loss = np.vdot(shrinkage, change) / 2 - np.vdot(row_weights, (targets * log_probabilities).sum(axis=2))
        return loss, gradient.ravel()

    candidates = [np.zeros(start.size)]
    for penalty in PENALTIES:
        arguments, options = (is_own * weights, penalty), {"maxiter": 40}
        candidates.append(
            optimize.minimize(compute_loss, candidates[-1], arguments, "L-BFGS-B", True, options=options).x
        )
    best = start + min(candidates, key=lambda flat: compute_loss(flat, ~is_own * weights, 0)[0]).reshape(start.shape)
    return [best[:, :-1], best[:, -1:]]
