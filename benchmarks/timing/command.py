"""The `cganuc` command as a job."""

import sys

from cganuc_tf.pipelines.cli import FAILED_VERDICT_STATUS, main
from timing.processes import Result, serve


def cganuc(*words: str) -> Result:
    if (status := main(words)) not in (0, FAILED_VERDICT_STATUS):
        sys.exit(status)
    return {"imports_tensorflow": "tensorflow" in sys.modules}


if __name__ == "__main__":
    serve(globals())
