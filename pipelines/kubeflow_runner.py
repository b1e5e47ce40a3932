"""`python pipelines/kubeflow_runner.py FLAGS` compiles for Kubeflow Pipelines what `cganuc run FLAGS` would run."""

import sys

from cganuc_tf.pipelines.cli import main

if __name__ == "__main__":
    sys.exit(main(["kubeflow", *sys.argv[1:]]))
