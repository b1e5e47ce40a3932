"""How every training command runs its pipeline."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cganuc_tf.pipelines.arguments import Arguments
from cganuc_tf.pipelines.cluster import find_cluster
from cganuc_tf.pipelines.graph import Pipeline
from cganuc_tf.pipelines.orchestrator import RunResult, run_pipeline
from cganuc_tf.pipelines.workspace import Workspace


def launch(pipeline: Pipeline, arguments: Arguments, record: Mapping[str, Any]) -> RunResult:
    """Runs it on the devices that were asked for. A worker that is not the chief has no result, and exits."""
    cluster = find_cluster(arguments.all_gpus)
    if cluster and not cluster.is_chief:
        cluster.follow(pipeline, Workspace(arguments.out))
        sys.exit()
    return run_pipeline(pipeline, Path(arguments.out), record, cluster)
