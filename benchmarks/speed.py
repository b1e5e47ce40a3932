"""Times the product beside its peers, one process at a time on the same cores and inputs; then on larger inputs."""

import argparse
import os
import tempfile
from pathlib import Path

from timing import comparisons, growth
from timing.processes import Bench

PARTS = {each.__name__: each for each in (*comparisons.ALL, *growth.ALL)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path, help="the python of the environment that holds peers-requirements.txt")
    parser.add_argument("uci", type=Path, help="holds NAME.csv and NAME.splits.json")
    parser.add_argument("--only", nargs="+", default=list(PARTS), choices=list(PARTS))
    arguments = parser.parse_args()
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # as the command line does; plain Keras gets it too
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.peers.absolute(), arguments.uci.absolute(), Path(folder))
        for name in arguments.only:
            print(f"\n{name}: {PARTS[name].__doc__}")
            for line in PARTS[name](bench):
                print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
