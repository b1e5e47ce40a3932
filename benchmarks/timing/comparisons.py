"""Each comparison with a peer, as lines of text."""

from collections.abc import Iterator

import numpy as np
from uci import SPLITS

from cganuc_tf.evaluation.scores import crps
from timing import inputs
from timing.processes import Bench, Result

# By the CRPS of quality.py. On yacht NGBoost ties with Treeffuser, and is the faster.
BEST_PEERS = dict.fromkeys(SPLITS, "treeffuser") | {"yacht": "ngboost", "kin8nm": "engression"}


def beside(peer: str, ours: Result, theirs: Result) -> str:
    """Median times, how many times faster we are with the widest range of that over the rounds, and peak memory."""
    mine, other = np.array(ours["seconds"]), np.array(theirs["seconds"])
    spread = f" ({other.min() / mine.max():.2f} to {other.max() / mine.min():.2f})" * (len(mine) + len(other) > 2)
    return (
        f"{np.median(mine):.3g} s against {peer}'s {np.median(other):.3g} s: {np.median(other) / np.median(mine):.2f}x"
        f"{spread}; {ours['megabytes']:,.0f} MB against {theirs['megabytes']:,.0f}"
    )


def gan_step(bench: Bench) -> Iterator[str]:
    """one step of cGAN-UC-3 at batch 512"""
    jobs = [(f"{side}.gan_step", threads) for threads in (0, 1) for side in ("ours", "plain_keras")]
    ours, keras, ours_on_one, keras_on_one, torch = bench.in_turns(*jobs, ("rivals.gan_step",))
    peak = ours["peak_flops"]
    for title, mine, plain in (
        ("TensorFlow's threads, as from Python", ours, keras),
        ("one thread for each operation, as for one symbol on the command line", ours_on_one, keras_on_one),
    ):
        share = mine["flops"] / np.median(mine["seconds"]) / peak
        yield f"{title}: {share:.0%} of the machine's matrix-product rate, {peak / 1e9:.0f} GFLOP/s"
        yield f"  {beside('plain Keras', mine, plain)}"
        yield f"  {beside('eager PyTorch', mine, torch)}"


def uci(bench: Bench) -> Iterator[str]:
    """fit, then 1,000 draws for each test row, on each set's first split"""
    ours, ngboost = (
        bench.job("ours.uci", bench.uci, list(SPLITS)),
        bench.job("rivals.uci", "ngboost", bench.uci, list(SPLITS)),
    )
    peers = {"ngboost": ngboost}
    for peer in ("treeffuser", "engression"):
        peers[peer] = bench.job("rivals.uci", peer, bench.uci, [name for name in SPLITS if BEST_PEERS[name] == peer])
    ratios = np.array([peers[peer][name] / ours[name] for name, peer in BEST_PEERS.items()])
    for name, peer in BEST_PEERS.items():
        yield f"{name}: {ours[name]:.1f} s; NGBoost {ngboost[name]:.1f} s; the best, {peer}, {peers[peer][name]:.1f} s"
    mean = np.exp(np.log(ratios).mean())
    yield f"against the best peer, {mean:.1f}x in geometric mean ({ratios.min():.2f} to {ratios.max():.0f})"
    yield "in all, with imports: " + beside(
        "NGBoost", *(each | {"seconds": [each["wall"]]} for each in (ours, ngboost))
    )


def large_fits(bench: Bench) -> Iterator[str]:
    """fits on generated rows of ten columns"""
    file, actual = bench.folder / "draws.npy", inputs.table(inputs.TEST_ROWS, 1)[1]

    def fit(rows: int, epochs: int | None) -> Result:
        return bench.job("ours.large_fit", rows, epochs, file) | {
            "crps": crps(np.load(file), actual, is_stratified=True).mean()
        }

    for rows, stages, epochs_between_scores in ((100_000, 10, 3), (1_000_000, 2, 1)):
        ours = fit(rows, None)
        yield f"{rows:,} rows: {beside('NGBoost', ours, bench.job('rivals.large_ngboost', rows, stages))}"
        theirs = bench.job("rivals.large_engression", rows, epochs_between_scores, 4 * ours["seconds"][0], file)
        scores = [crps(draws, actual).mean() for draws in np.load(file)]
        best, at_best = min(scores), theirs | {"seconds": [theirs["seconds"][np.argmin(scores)]]}
        yield f"  engression's best CRPS in {theirs['seconds'][-1]:.0f} s is {best:.4f}"
        yield f"  the default reaches {ours['crps']:.4f}: {beside('engression', ours, at_best)}"
        short = fit(rows, 1)
        yield f"  feature_epochs=1 reaches {short['crps']:.4f}: {beside('engression', short, at_best)}"


def draws(bench: Bench) -> Iterator[str]:
    """1,000 draws for each of 10,000 rows; the first round traces"""
    jobs = {}
    for generator, is_trained in (("a trained generator", True), ("one left as it starts", False)):
        bench.job("ours.small_model", folder := bench.folder / f"draws{is_trained}", is_trained)
        jobs[f"Python, {generator}"] = "ours.draws", folder
        jobs[f"SavedModel, {generator}"] = "ours.served_draws", folder
    *results, ngboost = bench.in_turns(*jobs.values(), ("rivals.draws", "ngboost"))
    peers = {"engression": bench.job("rivals.draws", "engression"), "NGBoost": ngboost}
    for title, ours in zip(jobs, results, strict=True):
        yield f"{title}: {10 / np.median(ours['seconds']):.1f} million a second"
        yield from (f"  {beside(peer, ours, theirs)}" for peer, theirs in peers.items())


def one_row(bench: Bench) -> Iterator[str]:
    """one row through the loaded SavedModel, beside NGBoost's pred_dist"""
    bench.job("ours.small_model", bench.folder)
    both = bench.in_turns(("ours.one_row", bench.folder), ("rivals.one_row",))
    for level in (50, 99):
        at_level = (each | {"seconds": [np.percentile(each["seconds"], level)]} for each in both)
        yield f"percentile {level}: {beside('NGBoost', *at_level)}"


def images(bench: Bench) -> Iterator[str]:
    """training the compact network, and computing features"""
    trained = bench.in_turns(("ours.image_training", bench.folder), ("plain_keras.image_training",))
    yield f"training on {inputs.IMAGE_EPOCHS * inputs.IMAGE_ROWS:,} images: {beside('plain Keras', *trained)}"
    computed = bench.in_turns(("ours.image_features", False), ("plain_keras.image_features", False))
    yield f"compact features of {inputs.IMAGE_ROWS:,} images: {beside('plain Keras', *computed)}"
    jobs = ("ours.image_features", True), ("plain_keras.image_features", True), ("rivals.image_features",)
    ours, keras, torch = bench.in_turns(*jobs)
    for peer, theirs in (("plain Keras", keras), ("PyTorch", torch)):
        yield f"DINOv2 features of {inputs.PHOTOS} images: {beside(peer, ours, theirs)}"


def rerun(bench: Bench) -> Iterator[str]:
    """`cganuc run` again with nothing changed"""
    first, *later = (bench.command("run", f"--out={bench.folder}/rerun") for _ in range(1 + inputs.ROUNDS))
    ours = later[0] | {"seconds": [each["wall"] for each in later]}
    yield beside("the first run", ours, first | {"seconds": [first["wall"]]})
    yield f"imports TensorFlow: {any(each['imports_tensorflow'] for each in later)}"


ALL = (gan_step, uci, large_fits, draws, one_row, images, rerun)
