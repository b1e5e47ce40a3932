"""Times Keras `fit` on the JAX backend, for the networks of `PlainGAN`. Needs JAX, Keras and KERAS_BACKEND=jax."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import keras
import numpy as np
from keras import ops

from gpu.runtime import make_parser, write_results
from timing import inputs
from timing.processes import timed


class JaxPlainGAN(keras.Model):
    """`timing.plain_keras.PlainGAN`, with the stateless `train_step` that the JAX backend requires."""

    def __init__(self, directory: Path) -> None:
        super().__init__()
        self.feature_network = keras.saving.load_model(directory / "feature_network.keras")
        self.feature_network.trainable = False
        self.generator = keras.saving.load_model(directory / "generator.keras")
        self.discriminator = keras.saving.load_model(directory / "discriminator.keras")
        self.discriminator_adam = keras.optimizers.Adam(8e-4, 0.0, 0.9)
        self.discriminator_adam.build(self.discriminator.trainable_weights)
        # `fit` passes the variables of one optimizer, so those of the second are tracked as non-trainable state.
        self.discriminator_adam_variables = list(self.discriminator_adam.variables)
        self.means = [keras.metrics.Mean(name=name) for name in ("discriminator_loss", "generator_loss")]
        self.seeds = keras.random.SeedGenerator(0)
        self.built = True
        generator_adam = keras.optimizers.Adam(2e-4, 0.0, 0.9)
        generator_adam.build(self.generator.trainable_weights)
        self.compile(generator_adam)

    def train_step(self, state: tuple[list, ...], data: tuple[jax.Array, jax.Array]) -> tuple[dict, tuple[list, ...]]:
        groups = (
            self.trainable_variables,
            self.non_trainable_variables,
            self.optimizer.variables,
            self.metrics_variables,
        )
        mapping = [pair for group in zip(groups, state, strict=True) for pair in zip(*group, strict=True)]
        with keras.StatelessScope(mapping) as scope:
            logs = self.update_networks(*data)
        return logs, tuple([scope.get_current_value(variable) for variable in group] for group in groups)

    def update_networks(self, rows: jax.Array, targets: jax.Array) -> dict[str, jax.Array]:
        features = self.feature_network(rows)
        first_noise, second_noise = (keras.random.normal((len(rows), 4), seed=self.seeds) for _ in range(2))
        draws = self.generator([first_noise, features])

        def compute_hinge_loss(weights: list[jax.Array]) -> jax.Array:
            real, fake = (self.discriminator.stateless_call(weights, [], [y, features])[0] for y in (targets, draws))
            return ops.mean(ops.relu(1 - real) + ops.relu(1 + fake))

        hinge_loss = update_weights(self.discriminator, self.discriminator_adam, compute_hinge_loss)
        discriminator_weights = [weight.value for weight in self.discriminator.trainable_weights]

        def compute_generator_loss(weights: list[jax.Array]) -> jax.Array:
            new_draws = self.generator.stateless_call(weights, [], [second_noise, features])[0]
            return -ops.mean(self.discriminator.stateless_call(discriminator_weights, [], [new_draws, features])[0])

        generator_loss = update_weights(self.generator, self.optimizer, compute_generator_loss)
        return {mean.name: mean(loss) for mean, loss in zip(self.means, (hinge_loss, generator_loss), strict=True)}


def update_weights(network: keras.Model, optimizer: Any, compute_loss: Callable[[list], jax.Array]) -> jax.Array:
    """Applies the gradient of `compute_loss` to the trainable weights of `network`, and returns the loss."""
    loss, gradients = jax.value_and_grad(compute_loss)([weight.value for weight in network.trainable_weights])
    optimizer.apply(gradients, network.trainable_weights)
    return loss


def main() -> None:
    arguments = make_parser(__doc__).parse_args()
    model = JaxPlainGAN(arguments.export_directory / "steps" / "plain_gan")
    rows, targets = inputs.gan_rows()

    def fit_model() -> None:
        model.fit(rows, targets, inputs.GAN_BATCH, inputs.GAN_EPOCHS, verbose=0)

    microseconds = [1e6 * seconds / inputs.GAN_STEPS for seconds in timed(fit_model, inputs.ROUNDS, warm_up=True)]
    results = {
        "keras": keras.__version__,
        "step_microseconds": microseconds,
        "iteration_counts": [int(optimizer.iterations) for optimizer in (model.optimizer, model.discriminator_adam)],
        "losses": {name: values[-1] for name, values in model.history.history.items()},
    }
    write_results(arguments.output_directory / "keras_fit.json", results)
    print(f"Keras fit: {np.median(microseconds):.0f} microseconds per step", flush=True)


if __name__ == "__main__":
    main()
