"""Tables S1, S6, S7 and S8 of Lee and Seok (2021). Inputs and targets are expected near unit scale."""

import keras
from keras import layers

from cganuc_tf.networks.layers import Projection, Seeds, dense


def build_ann(inputs: int, depth: int, *, width: int = 128, seed: int = 0) -> keras.Model:
    """Table S1: ANN-n, for n = `depth`."""
    seeds = Seeds(seed)
    x = first = keras.Input((inputs,), name="inputs")
    for block in range(depth - 2):
        x = dense(width, f"block{block}_dense", seeds, "relu")(x)
        x = layers.Dropout(0.2, seed=seeds.next(), name=f"block{block}_dropout")(x)
    x = dense(width, "last_dense", seeds, "relu")(x)
    return keras.Model(first, dense(1, "prediction", seeds)(x), name=f"ann_{depth}")


def build_feature_network(
    inputs: int, outputs: int = 5, *, depth: int = 3, width: int = 128, seed: int = 0
) -> keras.Model:
    """Table S6. The layer named `features` is what the GAN is conditioned on."""
    seeds = Seeds(seed)
    x = first = keras.Input((inputs,), name="inputs")
    for block in range(depth):
        x = dense(width, f"block{block}_dense", seeds, "relu")(x)
        x = layers.Dropout(0.2, seed=seeds.next(), name=f"block{block}_dropout")(x)
        x = layers.BatchNormalization(momentum=0.99, name=f"block{block}_norm")(x)
    x = dense(width, "features", seeds)(x)
    return keras.Model(first, dense(outputs, "prediction", seeds)(x), name="feature_network")


def build_generator(
    features: int, outputs: int = 5, *, depth: int = 3, width: int = 128, noise_size: int = 4, seed: int = 0
) -> keras.Model:
    """Table S7: the generator of cGAN-UC-n, for n = `depth`. Takes `[noise, features]`."""
    seeds = Seeds(seed)
    noise, condition = keras.Input((noise_size,), name="noise"), keras.Input((features,), name="features")
    x = dense(noise_size, "noise_dense", seeds)(noise)
    x = Projection(name="projection")(x, dense(noise_size, "encoding", seeds)(condition))
    for block in range(depth - 1):
        x = dense(width, f"block{block}_dense", seeds, "relu")(x)
    return keras.Model([noise, condition], dense(outputs, "draw", seeds)(x), name="generator")


def build_discriminator(
    features: int, outputs: int = 5, *, depth: int = 3, width: int = 128, seed: int = 0
) -> keras.Model:
    """Table S8: the discriminator of cGAN-UC-n, for n = `depth`. Takes `[outcome, features]`."""
    seeds = Seeds(seed)
    outcome, condition = keras.Input((outputs,), name="outcome"), keras.Input((features,), name="features")
    x = outcome
    for block in range(depth - 1):
        x = dense(width, f"block{block}_dense", seeds, "relu")(x)
    x = dense(4, "narrow_dense", seeds)(x)
    x = Projection(name="projection")(x, dense(4, "encoding", seeds)(condition))
    return keras.Model([outcome, condition], dense(1, "realism", seeds)(x), name="discriminator")
