"""The optimiser. Small networks spend their time on launching operations, so it uses few."""

from typing import Any

import keras
import tensorflow as tf

NEWTON_SCHULZ_STEPS = 4  # three, even with minimax coefficients, cost about 1% of CRPS
TALL_ENOUGH_FOR_GRAM = 4  # rows for each column; the same steps are then cheaper on the small Gram matrix alone

# The weights, their gradient, and its mean and mean square.
type Slot = tuple[keras.Variable, tf.Tensor, keras.Variable, keras.Variable]


def orthogonalize(matrices: tf.Tensor) -> tf.Tensor:
    """Moves the singular values of `[members, rows, columns]` near 1, by Muon's Newton-Schulz iteration."""
    x = tf.math.l2_normalize(matrices, axis=(1, 2), epsilon=1e-24)
    tall = x.shape[1] > x.shape[2]
    identity = tf.eye(min(x.shape[1:]), batch_shape=x.shape[:1])  # broadcasting would be slower

    def polynomial(gram: tf.Tensor) -> tf.Tensor:
        return 3.4445 * identity + 2.0315 * tf.matmul(gram, gram - 4.775 / 2.0315 * identity)

    if x.shape[1] > TALL_ENOUGH_FOR_GRAM * x.shape[2]:
        gram = tf.matmul(x, x, transpose_a=True)
        product = factor = polynomial(gram)
        for _ in range(NEWTON_SCHULZ_STEPS - 1):
            gram = factor @ gram @ factor
            factor = polynomial(gram)
            product = product @ factor
        return x @ product
    for _ in range(NEWTON_SCHULZ_STEPS):
        factor = polynomial(tf.matmul(x, x, transpose_a=tall, transpose_b=not tall))
        x = x @ factor if tall else factor @ x
    return x


def assign(variable: keras.Variable, value: tf.Tensor) -> tf.Tensor:
    """Sets this replica's own copy of a variable. Every replica computes the same value, so none need wait."""
    tf.raw_ops.AssignVariableOp(resource=variable.value.handle, value=value)
    return value


class FusedAdam(keras.optimizers.Optimizer):
    """Adam as one kernel for each variable, and optionally Muon for an ensemble's hidden matrices.

    Args:
        learning_rate: Adam's.
        beta_1: Decay of the mean gradient.
        beta_2: Decay of the mean squared gradient.
        muon_ratio: Muon's learning rate over Adam's; 0 uses Adam for every variable.
        kernel_decay: Decoupled weight decay of `Dense` kernels, and of the matrices that Muon updates.
    """

    def __init__(
        self,
        learning_rate: float,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        muon_ratio: float = 0.0,
        kernel_decay: float = 0.0,
    ) -> None:
        super().__init__(learning_rate=learning_rate, name="fused_adam")
        self.beta_1, self.beta_2 = beta_1, beta_2
        self.muon_ratio, self.kernel_decay = muon_ratio, kernel_decay

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self.means, self.squares = self.add_optimizer_variables(variables, ["mean", "square"])

    def reset(self) -> None:
        """Forgets every step taken."""
        for variable in (self.iterations, *self.means, *self.squares):
            variable.assign(tf.zeros(variable.shape, variable.dtype))

    def apply(self, grads: Any, trainable_variables: Any = None) -> None:
        """Takes a step on the variables that it was built for, with the mean of the replicas' gradients."""
        if not self.built:
            self.build(trainable_variables)
        gradients, replica = [tf.convert_to_tensor(each) for each in grads], tf.distribute.get_replica_context()
        if replica.num_replicas_in_sync > 1:
            gradients = replica.all_reduce("MEAN", gradients)
        step = tf.cast(assign(self.iterations, self.iterations.value + 1), tf.float32)
        rate = tf.convert_to_tensor(self.learning_rate)
        slots = list(zip(self._trainable_variables, gradients, self.means, self.squares, strict=True))
        self._adam_step([slot for slot in slots if not self.uses_muon(slot[0])], rate, step)
        self._muon_step([slot for slot in slots if self.uses_muon(slot[0])], rate * self.muon_ratio)

    def _adam_step(self, slots: list[Slot], rate: tf.Tensor, step: tf.Tensor) -> None:
        constants = {"beta1": self.beta_1, "beta2": self.beta_2, "epsilon": 1e-7}
        adam = {name: tf.constant(value, tf.float32) for name, value in constants.items()}
        adam |= {"lr": rate, "beta1_power": adam["beta1"] ** step, "beta2_power": adam["beta2"] ** step}
        for variable, gradient, mean, square in slots:
            if self.kernel_decay and variable.name == "kernel" and variable.ndim == 2:
                assign(variable, variable.value * (1 - rate * self.kernel_decay))
            handles = {"var": variable.value.handle, "m": mean.value.handle, "v": square.value.handle}
            tf.raw_ops.ResourceApplyAdam(grad=gradient, **handles, **adam)

    def _muon_step(self, slots: list[Slot], step_size: tf.Tensor) -> None:
        momenta: dict[tuple[int, ...], list[tuple[keras.Variable, tf.Tensor]]] = {}
        for variable, gradient, mean, _ in slots:
            momentum = assign(mean, self.beta_1 * mean.value + gradient)
            momenta.setdefault(tuple(variable.shape), []).append((variable, gradient + self.beta_1 * momentum))
        for alike in momenta.values():  # matrices of one shape share their operations
            directions = orthogonalize(tf.concat([self.as_matrices(momentum) for _, momentum in alike], axis=0))
            for (variable, _), direction in zip(alike, tf.split(directions, len(alike)), strict=True):
                kept = self.decayed(variable.value, step_size)
                assign(variable, kept - step_size * tf.reshape(direction, variable.shape))

    def uses_muon(self, variable: keras.Variable) -> bool:
        return bool(self.muon_ratio) and "_dense/kernel" in variable.path

    def as_matrices(self, momentum: tf.Tensor) -> tf.Tensor:
        """`[matrices, rows, columns]`."""
        return momentum

    def decayed(self, weights: tf.Tensor, step_size: tf.Tensor) -> tf.Tensor:
        """What Muon steps from."""
        return weights * (1 - step_size * self.kernel_decay)
