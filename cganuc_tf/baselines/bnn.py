"""The paper's BNN baseline. `DenseFlipout` is a Keras 2 layer, so `tf_keras` is used here and nowhere else."""

import warnings
from typing import Any

import numpy as np
import setuptools  # noqa: F401  # provides distutils, which Python lacks and TensorFlow Probability imports
import tensorflow as tf
import tensorflow_probability as tfp
import tf_keras

from cganuc_tf.baselines.neural import LEARNING_RATE, PaperRows, train_until_worse

VALIDATION_PASSES = 4
WEIGHT_DRAWS = 100


def build_bnn(inputs: int, outputs: int = 5, *, depth: int, rows: int, seed: int = 0) -> tf_keras.Model:
    """Table S2: BNN-n, for n = `depth`. Its `losses` sum to the KL divergence over the training `rows`."""

    def divergence(posterior: Any, prior: Any, _: Any) -> tf.Tensor:
        return tfp.distributions.kl_divergence(posterior, prior) / rows

    def flipout(units: int, index: int, activation: str | None) -> Any:
        first_weights = tf_keras.initializers.RandomNormal(stddev=0.1, seed=seed + index)
        posterior = tfp.layers.default_mean_field_normal_fn
        return tfp.layers.DenseFlipout(
            units,
            activation,
            kernel_posterior_fn=posterior(
                loc_initializer=first_weights, untransformed_scale_initializer=tf_keras.initializers.Constant(-3.0)
            ),
            bias_posterior_fn=posterior(is_singular=True, loc_initializer="zeros"),
            kernel_divergence_fn=divergence,
            seed=seed + index,
            name=f"flipout{index}",
        )

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`layer.add_variable` is deprecated")  # TFP's own call
        hidden = [flipout(128, index, "relu") for index in range(depth - 1)]
        return tf_keras.Sequential([tf_keras.Input((inputs,)), *hidden, flipout(outputs, depth - 1, None)])


class _Variational:
    """Maximises the evidence bound, with normal noise of a learned size on each output."""

    def __init__(self, network: tf_keras.Model, noise: np.ndarray) -> None:
        self.network, self.log_noise = network, tf.Variable(np.log(noise))
        self.variables = [*network.trainable_variables, self.log_noise]
        self.optimizers = [tf_keras.optimizers.Adam(3 * LEARNING_RATE, jit_compile=False)]
        self.optimizers[0].build(self.variables)

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        inputs, targets = data
        with tf.GradientTape() as tape:
            errors = (targets - self.network(inputs)) * tf.exp(-self.log_noise)
            likelihood = tf.reduce_mean(tf.reduce_sum(tf.square(errors) / 2 + self.log_noise, axis=1))
            loss = likelihood + tf.add_n(self.network.losses)
        self.optimizers[0].apply_gradients(zip(tape.gradient(loss, self.variables), self.variables, strict=True))
        return {"loss": loss}


def bnn_draws(rows: PaperRows, depth: int, n_draws: int, seed: int, progress: bool = False) -> np.ndarray:
    """BNN-n's `[rows, n_draws, horizon]` simple returns: sampled weights, plus the learned noise.

    Flipout samples from the global random state, so this sets the global seeds.
    """
    tf_keras.utils.set_random_seed(seed % 2**31)
    inputs, targets = rows.training
    network = build_bnn(inputs.shape[1], targets.shape[1], depth=depth, rows=len(inputs), seed=seed % 2**30)
    model, sample = _Variational(network, targets.std(axis=0)), tf.function(network, autograph=False)

    def validation_loss() -> float:
        passes = [sample(rows.validation[0]) for _ in range(VALIDATION_PASSES)]
        return float(np.mean(np.square(np.array(passes) - rows.validation[1])))

    train_until_worse(model, rows.training, validation_loss, seed, f"BNN-{depth}", progress)
    means = np.stack([sample(rows.test_inputs) for _ in range(WEIGHT_DRAWS)], axis=1)[
        :, np.arange(n_draws) % WEIGHT_DRAWS
    ]
    noise = np.random.default_rng(seed).standard_normal(means.shape, np.float32)
    return rows.returns(means + noise * np.exp(model.log_noise.numpy()))
