"""Prints, as JSON, the settings of a user's libraries before and after importing every public name."""

import json
import logging
import os
import random
import signal
import sys
import warnings

import keras
import matplotlib
import numpy as np
import pandas as pd
import sklearn.base
import tensorflow as tf
from PIL import Image
from tensorflow.python.eager import context
from tensorflow.python.framework import config


def settings():
    loggers = [logging.getLogger(name) for name in ("", "tensorflow", "absl", "keras", "matplotlib", "py.warnings")]
    found = {
        **{f"environment {name}": value for name, value in os.environ.items()},
        **{f"matplotlib {name}": value for name, value in dict.items(matplotlib.rcParams)},
        **{f"logger {each.name}": (each.level, each.handlers, each.filters, each.propagate) for each in loggers},
        "logging": (logging.root.manager.disable, logging.getLoggerClass()),
        "warnings": (warnings.filters, warnings.showwarning),
        "python": (sys.path, sys.meta_path, sys.excepthook, signal.getsignal(signal.SIGINT), hash(random.getstate())),
        "numpy": (np.geterr(), np.get_printoptions(), np.random.get_state()),
        "pandas": pd.describe_option(_print_desc=False),
        "pillow": Image.MAX_IMAGE_PIXELS,
        "scikit-learn": sklearn.get_config(),
        "keras": (keras.backend.backend(), keras.config.floatx(), keras.config.dtype_policy().name),
        "keras flags": (keras.config.image_data_format(), keras.config.is_interactive_logging_enabled()),
        "keras objects of others": [name for name in keras.saving.get_custom_objects() if "cganuc" not in name],
        "tf.keras": tf.keras.Model.__module__,
        # Once the runtime has started, the user can no longer choose devices or threads.
        "tensorflow started": context.context()._initialized,
        "tensorflow seed": context.global_seed(),
        "tensorflow modes": (tf.executing_eagerly(), tf.config.functions_run_eagerly(), tf.distribute.has_strategy()),
        "tensorflow numpy behaviour": hasattr(tf.Tensor, "reshape"),
        "tensorflow optimizer": (tf.config.optimizer.get_jit(), tf.config.optimizer.get_experimental_options()),
        "tensorflow determinism": config.is_op_determinism_enabled(),
        "tensorflow threads": (
            tf.config.threading.get_intra_op_parallelism_threads(),
            tf.config.threading.get_inter_op_parallelism_threads(),
        ),
    }
    return {name: repr(value) for name, value in found.items()}


if __name__ == "__main__":
    before = settings()
    exec("from cganuc_tf import *")
    print(json.dumps([before, settings()]))
