"""`cganuc reproduce`: the paper's experiments. Each is a module reproduce_NAME with its own `FLAGS` and `main`."""

SUBCOMMANDS = {
    "stock": "Compare ANN-n, BNN-n, cGAN-UC-n and the default recipe on one index, over several seeds",
    "cifar10": "Classify CIFAR-10, then test the uncertainty on noisy and on interpolated images",
}
