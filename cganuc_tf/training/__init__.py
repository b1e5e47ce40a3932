"""Losses, training steps, the training loop and calibration."""
