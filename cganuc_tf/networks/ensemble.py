"""The calibrated recipe's feature network: small members that run as one batched matrix product."""

import keras
from keras import layers

from cganuc_tf.examples import Layout
from cganuc_tf.networks.layers import MemberDense, MemberEmbedding, MemberNumbers, Seeds, silu

EMBEDDING_SIZE = 4


def build_ensemble(
    layout: Layout,
    heads: int,
    *,
    members: int,
    width: int,
    depth: int,
    waves: int,
    frequency: float,
    sparsity: float,
    seed: int = 0,
    has_linear_start: bool = False,
) -> keras.Model:
    """Maps standardised inputs `[members, rows, layout.width]` to `[members, rows, heads]`.

    Each member may be given different rows. The heads start at zero. With `has_linear_start`, the frozen layer
    `linear_start` maps the numbers and flags to a term that is added to them.
    """
    seeds = Seeds(seed)
    inputs = keras.Input((None, layout.width), batch_size=members, name="inputs")
    embedded, plain = layout.numbers if waves else 0, layout.numbers + layout.flags

    def columns(start: int, stop: int) -> keras.KerasTensor:
        return inputs if stop - start == layout.width else inputs[:, :, start:stop]

    parts = [columns(embedded, plain)] if plain > embedded else []
    if embedded:
        numbers = MemberNumbers(members, waves, frequency, sparsity, seeds.next(), name="numbers")
        parts.append(numbers(columns(0, embedded)))
    if layout.codes:
        embedding = MemberEmbedding(members, layout.vocabulary, EMBEDDING_SIZE, name="embedding")
        parts.append(embedding(columns(plain, layout.width)))
    x = layers.Concatenate(name="columns")(parts) if len(parts) > 1 else parts[0]
    for block in range(depth):
        x = MemberDense(members, width, 1.0, seeds.next(), name=f"block{block}_dense")(x)
        x = layers.Activation(silu, name=f"block{block}_activation")(x)
    x = MemberDense(members, heads, 0.0, 0, name="heads")(x)
    if has_linear_start:
        x = x + MemberDense(members, heads, 0.0, 0, name="linear_start", trainable=False)(columns(0, plain))
    return keras.Model(inputs, x, name="ensemble")
