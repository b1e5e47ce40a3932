"""Keras functional models, on `keras.layers` and `keras.ops` alone so that any backend runs them."""
