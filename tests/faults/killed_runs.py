"""Runs `cganuc WORDS` again and again, killing it at seeded points: killed_runs.py KILLS WORDS...

Each run is a fork, which saves importing TensorFlow anew. Prints each run's exit status and the steps that it took.
"""

import json
import os
import random
import signal
import sys
from multiprocessing import Value

import cganuc_tf.saving  # noqa: F401
from cganuc_tf.pipelines.cli import main
from cganuc_tf.training import features
from cganuc_tf.training.loop import Loop

features.STEPS_FOR_EACH_CALL = 25
steps = Value("i", lock=False)


def run(words, moment, how):
    """The moments are the start and the end of each call of the loop, and each file operation after the first call."""
    passed, run_loop = 0, Loop.run

    def tick():
        nonlocal passed
        passed += 1
        if passed == moment:
            os.kill(os.getpid(), how)

    def ticking(loop, data, batches, rates):
        tick()
        losses = run_loop(loop, data, batches, rates)
        steps.value += len(rates)
        tick()
        return losses

    def audit(event, arguments):
        if passed and event in ("open", "os.rename", "os.remove") and ".cganuc" in str(arguments[0]):
            tick()

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell ignores it for jobs in the background
    Loop.run = ticking
    sys.addaudithook(audit)
    os.dup2(2, 1)
    os._exit(main(words))


if __name__ == "__main__":
    kills, rng, results = int(sys.argv[1]), random.Random(0), []
    for attempt in range(kills + 1):
        steps.value, moment = 0, rng.randint(1, 12) if attempt < kills else None
        if not (child := os.fork()):
            run(sys.argv[2:], moment, signal.SIGINT if attempt % 4 == 3 else signal.SIGKILL)
        results.append((os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), steps.value))
    print(json.dumps(results))
