"""Draws from NGBoost, Treeffuser and engression on the UCI sets.

Treeffuser pins NumPy 1, so this file runs in an environment of its own: see docs/benchmarks.md.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from engression import engression
from ngboost import NGBRegressor
from sklearn.model_selection import train_test_split
from treeffuser import Treeffuser
from uci import SPLITS, Split, result_path, splits

DRAWS = 1000


def ngboost_draws(split: Split) -> np.ndarray:
    """The NGBoost paper's protocol: choose the number of stages on 20% of the rows, then refit on all."""
    settings = {"learning_rate": 0.1 if len(split.y_train) > 20_000 else 0.01, "verbose": False}
    x, x_val, y, y_val = train_test_split(split.x_train, split.y_train, test_size=0.2, random_state=0)
    search = NGBRegressor(n_estimators=2000, random_state=0, **settings)
    search.fit(x, y, x_val, y_val, early_stopping_rounds=100)
    model = NGBRegressor(n_estimators=search.best_val_loss_itr + 1, random_state=0, **settings)
    normal = model.fit(split.x_train, split.y_train).pred_dist(split.x_test).params
    return np.random.default_rng(0).normal(normal["loc"], normal["scale"], (DRAWS, len(split.x_test))).T


def treeffuser_draws(split: Split) -> np.ndarray:
    """Defaults, which include early stopping.

    Each draw costs 50 passes through the trees, so it gets fewer draws; the fair CRPS is unbiased for any
    number of them.
    """
    model = Treeffuser(seed=0, verbose=-1, n_jobs=1).fit(split.x_train, split.y_train)
    count = 100 if len(split.x_test) < 100 else 20
    return model.sample(split.x_test, count, seed=0).reshape(count, -1).T


def engression_draws(split: Split) -> np.ndarray:
    """The settings of its README, keeping the epoch that is best on a tenth of the rows."""
    torch.manual_seed(0)
    parts = train_test_split(split.x_train, split.y_train[:, None], test_size=0.1, random_state=0)
    x, x_val, y, y_val, x_test = (torch.tensor(part, dtype=torch.float32) for part in (*parts, split.x_test))
    model = engression(x, y, lr=0.01, num_epochs=500, batch_size=1000, x_val=x_val, y_val=y_val, verbose=False)
    return torch.cat([model.sample(rows, sample_size=DRAWS) for rows in x_test.split(200)])[:, 0].numpy()


PEERS = {"ngboost": ngboost_draws, "treeffuser": treeffuser_draws, "engression": engression_draws}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME.csv and NAME.splits.json")
    parser.add_argument("--sets", nargs="+", default=list(SPLITS), choices=list(SPLITS))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for name in arguments.sets:
        for split in splits(arguments.folder, name):
            for peer, draw in PEERS.items():
                path = result_path(peer, name, split)
                if not path.exists():
                    start = time.process_time()
                    draws = draw(split).astype(np.float32)
                    seconds = time.process_time() - start
                    np.savez(path, draws=draws, cpu_seconds=seconds)
                    print(f"{name} {split.number} {peer}: {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main()
