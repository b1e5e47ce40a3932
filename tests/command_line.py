"""Helpers for tests that use the product as a user does."""

import json
import subprocess
import sys

import numpy as np

from cganuc_tf.pipelines.cli import main

SERVE = """
import json, sys
import tensorflow as tf
folder, name, inputs = json.load(sys.stdin)
signature = tf.saved_model.load(folder).signatures[name]
specs = signature.structured_input_signature[1]
answers = signature(**{key: tf.constant(values, specs[key].dtype) for key, values in inputs.items()})
assert "cganuc_tf" not in sys.modules
print(json.dumps({key: values.numpy().tolist() for key, values in answers.items()}, default=bytes.decode))
"""


def cganuc(*words):
    """Runs a command in this process, and returns its exit status."""
    return main([str(word) for word in words])


def served(folder, signature, **inputs):
    """Calls a SavedModel in a process that never imports this package."""
    request = json.dumps([str(folder), signature, {key: np.asarray(each).tolist() for key, each in inputs.items()}])
    done = subprocess.run([sys.executable, "-c", SERVE], input=request, capture_output=True, text=True, cwd=folder)
    assert done.returncode == 0, done.stderr
    return {key: np.array(values) for key, values in json.loads(done.stdout).items()}


def reused_steps(out):
    steps = json.loads((out / "run.json").read_text())["steps"]
    return {step["name"] for step in steps if step["status"] == "reused"}
