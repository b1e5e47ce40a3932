"""The models that cGAN-UC is scored against."""
