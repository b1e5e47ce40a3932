"""What one process of the tests on several devices does: replicas.py JOB FOLDER [WORDS...]"""

import functools
import json
import os
import signal
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
import trainings

from cganuc_tf import CGANRegressor, load
from cganuc_tf.networks.paper_stock import build_discriminator, build_generator
from cganuc_tf.pipelines import cluster, launch
from cganuc_tf.pipelines.cli import main
from cganuc_tf.recipes import PAPER
from cganuc_tf.training.devices import training_on
from cganuc_tf.training.gan import ConditionalGAN
from cganuc_tf.training.loop import Loop, loop_on_copies


class WatchedGAN(ConditionalGAN):
    """Keeps each replica's own rows and noise of the last step."""

    def __init__(self, *networks):
        super().__init__(*networks, PAPER.gan)
        own = {"synchronization": tf.VariableSynchronization.ON_READ, "aggregation": tf.VariableAggregation.SUM}
        self.seen = [tf.Variable(tf.zeros(4), trainable=False, **own) for _ in range(2)]

    def train_step(self, data):
        self.seen[0].assign(data[1][:, 0])
        self.seen[1].assign(self._noise(4)[:, 0])
        return super().train_step(data)


def watch(strategy):
    """For each replica of this process: its rows, its noise, and its weights before and after training."""
    networks = [build_generator(2, 1, width=4), build_discriminator(2, 1, width=4)]
    with training_on(lambda: strategy), loop_on_copies(networks, WatchedGAN) as loop:
        loop.run([tf.ones((8, 2)), tf.range(8.0)[:, None]], np.tile(np.arange(8), (5, 1)), np.ones(5))
    variables = [*loop.model.seen, *(each.value for network in loop.model.networks for each in network.weights)]
    before = [float(value) for network in networks for each in network.get_weights() for value in each.ravel()]
    return [
        {"rows": rows.numpy().tolist(), "noise": noise.numpy().tolist(), "before": before}
        | {"after": [float(value) for each in weights for value in each.numpy().ravel()]}
        for rows, noise, *weights in zip(*map(strategy.experimental_local_results, variables), strict=True)
    ]


def two_devices(folder):
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy, rows = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]), trainings.curve()
    with strategy.scope():
        model = CGANRegressor(feature_members=3, feature_epochs=30, gan_epochs=5).fit(rows.inputs, rows.targets[:, 0])
    model.save(folder / "model")
    np.testing.assert_allclose(load(folder / "model").predict(rows.inputs), model.predict(rows.inputs), atol=1e-5)
    with training_on(lambda: strategy):
        curves = {name: getattr(trainings, name)()[1].curves for name in ("with_dropout_and_batch_norm", "backbone")}
    return {"replicas": watch(strategy), "curves": curves, "predictions": model.predict(rows.inputs).tolist()}


def worker_that_is_killed(folder, *words):
    run = Loop.run

    def fatal(loop, *stretch):
        if isinstance(loop.model, ConditionalGAN) and loop.model.optimizer.iterations.numpy() > 20:
            os.kill(os.getpid(), signal.SIGKILL)
        return run(loop, *stretch)

    if json.loads(os.environ["TF_CONFIG"])["task"]["index"]:
        Loop.run = fatal
    sys.exit(main([*words, f"--out={folder}/resumed"]))


def worker(folder, *words):
    """Resumes the killed run, makes it again without a break, and then disagrees with the other about a flag."""
    launch.find_cluster = functools.cache(cluster.find_cluster)  # a process can join a cluster only once
    joined, written, statuses = launch.find_cluster(False), [], []

    def audit(event, arguments):
        is_write = event in ("os.mkdir", "os.rename") or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
        if is_write and str(folder) in str(arguments[0]):
            written.append(str(arguments[0]))

    sys.addaudithook(audit)
    for flags in (["--out=resumed"], ["--out=whole"], ["--out=whole", f"--gan_width={8 + joined.is_chief}"]):
        try:
            statuses.append(main([*words, *(flag.replace("--out=", f"--out={folder}/") for flag in flags)]))
        except SystemExit as stop:
            statuses.append(stop.code or 0)
    return {"statuses": statuses, "written": len(written), "replicas": watch(joined.strategy)}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])))
