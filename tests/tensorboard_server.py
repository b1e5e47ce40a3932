"""Reads event files back through a real TensorBoard, served on loopback."""

import json
import re
import subprocess
import sys
import threading
import urllib.parse
import urllib.request
from contextlib import contextmanager

# TensorBoard works without TensorFlow, and starts several seconds sooner.
LAUNCH = "import sys; sys.modules['tensorflow'] = None; from tensorboard import main; main.run_main()"
PATIENCE_SECONDS = 120


class TensorBoard:
    def __init__(self, url):
        self._url = url
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(self, route, **query):
        """The JSON at a route such as "plugin/scalars/scalars"."""
        address = f"{self._url}/data/{route}?{urllib.parse.urlencode(query)}"
        with self._opener.open(address, timeout=PATIENCE_SECONDS) as response:
            return json.load(response)

    def tags(self, plugin):
        """Run -> set of tags, for "scalars", "images" or "histograms". The top folder's run is "."."""
        return {run: set(tags) for run, tags in self.get(f"plugin/{plugin}/tags").items() if tags}

    def scalars(self, run, tag):
        """(step, value) pairs."""
        return [(step, value) for _, step, value in self.get("plugin/scalars/scalars", run=run, tag=tag)]

    def hyperparameters(self):
        """The set of their names."""
        request = json.dumps({"experimentName": ""})
        return {info["name"] for info in self.get("plugin/hparams/experiment", request=request)["hparamInfos"]}


@contextmanager
def serve_tensorboard(logdir):
    """Yields a `TensorBoard` that has loaded all of `logdir`."""
    flags = [f"--logdir={logdir}", "--host=127.0.0.1", "--port=0", "--load_fast=false"]
    flags += ["--reload_interval=0", "--reload_task=blocking"]
    with subprocess.Popen([sys.executable, "-c", LAUNCH, *flags], stderr=subprocess.PIPE, text=True) as server:
        watchdog = threading.Timer(PATIENCE_SECONDS, server.kill)
        watchdog.start()
        try:
            output = ""
            while not (address := re.search(r"http://127\.0\.0\.1:\d+", output)):
                line = server.stderr.readline()
                assert line, f"TensorBoard did not start:\n{output}"
                output += line
            yield TensorBoard(address.group())
        finally:
            watchdog.cancel()
            server.kill()
