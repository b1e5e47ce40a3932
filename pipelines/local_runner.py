"""`python pipelines/local_runner.py FLAGS` is `cganuc run FLAGS`."""

import sys

from cganuc_tf.pipelines.cli import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
