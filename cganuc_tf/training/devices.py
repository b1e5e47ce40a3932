"""Which devices train. TensorFlow is imported only once something does."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

type Strategy = Any  # a tf.distribute.Strategy

_summon: ContextVar[Callable[[], Strategy] | None] = ContextVar("summon", default=None)


@contextmanager
def training_on(summon: Callable[[], Strategy]) -> Iterator[None]:
    """Stages of training in the block call `summon` for their strategy. All else stays on one device."""
    token = _summon.set(summon)
    try:
        yield
    finally:
        _summon.reset(token)


def training_strategy() -> Strategy:
    """That of `training_on`; else that of the caller's `strategy.scope()`; else TensorFlow's one device."""
    import tensorflow as tf

    return (_summon.get() or tf.distribute.get_strategy)()


def first_replicas(strategy: Strategy, values: Any) -> Any:
    """The chief's integers, on every worker. All must call it, with arrays of one shape."""
    import tensorflow as tf

    if strategy.num_replicas_in_sync == 1:
        return values
    given = tf.constant(values, tf.int64)
    by_replica = strategy.experimental_distribute_values_from_function(
        lambda replica: given * int(replica.replica_id_in_sync_group == 0)
    )
    return strategy.reduce("SUM", by_replica, axis=None).numpy()
