"""Runs TensorFlow's train steps as StableHLO on a GPU host that has JAX. See docs/gpu.md."""
