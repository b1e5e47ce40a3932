"""Readers that turn files into arrays, and splits. Nothing here imports TensorFlow."""
