"""Trains a pipeline's networks on several devices or machines.

Every machine runs the same command. The chief runs the pipeline, and calls the others into a step only once that
step trains. They read its inputs from the chief's output folder, and write nothing there.
"""

import json
import logging
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from cganuc_tf.components.spec import Source
from cganuc_tf.errors import UserError
from cganuc_tf.pipelines.artifacts import Stored, call_component, read_source, step_key
from cganuc_tf.pipelines.digests import content_digest, package_digest
from cganuc_tf.pipelines.graph import Pipeline, Step
from cganuc_tf.pipelines.workspace import Workspace
from cganuc_tf.training.checkpoints import checkpointing
from cganuc_tf.training.devices import Strategy, first_replicas, training_on

logger = logging.getLogger(__name__)


class Cluster:
    """This process's place among those that train together.

    Args:
        strategy: A `MirroredStrategy` or a `MultiWorkerMirroredStrategy`.
    """

    def __init__(self, strategy: Strategy) -> None:
        self.strategy = strategy
        self._are_workers_in_a_step = False

    @property
    def is_chief(self) -> bool:
        return bool(self.strategy.extended.should_checkpoint)

    @contextmanager
    def leading(self) -> Iterator[None]:
        """The chief's whole run. It ends by dismissing the other workers."""
        with _explaining_lost_workers():
            try:
                yield
            except UserError as error:
                if not self._are_workers_in_a_step:  # else they are not listening, and meet the error themselves
                    self._broadcast({"error": str(error)})
                raise
            self._broadcast({})

    @contextmanager
    def leading_step(self, workspace: Workspace, step: Step, key: str, inputs: Mapping[str, Stored]) -> Iterator[None]:
        """The chief's run of one step."""

        @cache
        def summon() -> Strategy:
            outputs = {
                name: [str(each.path.relative_to(workspace.out)), each.digest, each.origin]
                for name, each in inputs.items()
                if not isinstance(step.inputs[name], Source)
            }
            self._are_workers_in_a_step = True
            self._broadcast({"step": step.name, "key": key, "inputs": outputs})
            self._check_all_are_ready(step.name, True)
            return self.strategy

        with training_on(summon):
            yield
        self._are_workers_in_a_step = False

    def follow(self, pipeline: Pipeline, workspace: Workspace) -> None:
        """Any other worker's whole run: it joins each step that it is called into, until it is dismissed."""
        steps = {step.name: step for step in pipeline.steps}
        with _explaining_lost_workers(), training_on(lambda: self.strategy):
            while name := (call := self._broadcast({})).get("step"):
                inputs = _chiefs_inputs(steps[name], call, workspace) if name in steps else None
                self._check_all_are_ready(name, inputs is not None)
                logger.info("%s: training with the chief", name)
                checkpoints = workspace.checkpoints / call["key"]
                with tempfile.TemporaryDirectory() as discarded, checkpointing(checkpoints, writes=False):
                    call_component(steps[name], inputs or {}, Path(discarded))
        if "error" in call:
            raise UserError(f"The chief stopped: {call['error']}")

    def _broadcast(self, message: dict[str, Any]) -> dict[str, Any]:
        """Returns the chief's message."""
        text = json.dumps(message).encode()
        size = int(first_replicas(self.strategy, len(text)))
        return json.loads(bytes(list(first_replicas(self.strategy, list(text.ljust(size)[:size])))))

    def _check_all_are_ready(self, step: str, is_ready: bool) -> None:
        import tensorflow as tf

        votes = self.strategy.experimental_distribute_values_from_function(lambda _: tf.constant(int(not is_ready)))
        if self.strategy.reduce("SUM", votes, axis=None):
            raise UserError(
                f"A worker cannot join step '{step}'. Every machine needs the same command, data and versions, "
                "and an --out that is one folder on a file system that they share."
            )


def find_cluster(all_gpus: bool) -> Cluster | None:
    """Joins the machines that `TF_CONFIG` names, which waits for them all; else takes this one's GPUs if asked."""
    if not (all_gpus or os.environ.get("TF_CONFIG")):
        return None
    import tensorflow as tf

    if not os.environ.get("TF_CONFIG"):
        return Cluster(tf.distribute.MirroredStrategy())
    logger.info("Joining the workers that TF_CONFIG names")
    try:
        with _explaining_lost_workers():
            return Cluster(tf.distribute.MultiWorkerMirroredStrategy())
    except (ValueError, TypeError, AttributeError) as error:
        raise UserError(f"Cannot use TF_CONFIG: {str(error).rstrip('.')}. Mend it, or unset it.") from None


def _chiefs_inputs(step: Step, call: dict[str, Any], workspace: Workspace) -> dict[str, Stored] | None:
    """The step's inputs, if this worker sees the same ones and would do the same with them."""
    inputs = {name: Stored(workspace.out / path, *rest) for name, (path, *rest) in call["inputs"].items()}
    if not all(each.path.exists() and content_digest(each.path) == each.digest for each in inputs.values()):
        return None
    inputs |= {name: read_source(feed) for name, feed in step.inputs.items() if isinstance(feed, Source)}
    in_order = {name: inputs[name] for name in step.inputs if name in inputs}
    return in_order if step_key(step, in_order, package_digest()) == call["key"] else None


@contextmanager
def _explaining_lost_workers() -> Iterator[None]:
    from tensorflow import errors

    try:
        yield
    except (errors.UnavailableError, errors.AbortedError, errors.CancelledError, errors.DeadlineExceededError) as error:
        raise UserError(
            "A worker has stopped or cannot be reached. Start the same command on every machine again: "
            "training resumes from its last checkpoint."
        ) from error
