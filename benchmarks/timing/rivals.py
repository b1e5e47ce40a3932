"""The peers' side of each measurement. It runs in their environment, and each job imports only its own peer."""

from pathlib import Path
from typing import Any

import numpy as np
from uci import splits

from timing import inputs
from timing.processes import Result, serve, timed

TREEFFUSER_ROWS, TREEFFUSER_DRAWS = 200, 20


def gan_step() -> Result:
    """cGAN-UC-3 in eager PyTorch, step for step as `plain_keras` has it."""
    import torch
    from torch import nn

    def hidden(size: int, outputs: int) -> nn.Module:
        return nn.Sequential(nn.Linear(size, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, outputs))

    blocks = [(nn.Linear(size, 128), nn.ReLU(), nn.BatchNorm1d(128)) for size in (30, 128, 128)]
    frozen = nn.Sequential(*(layer for block in blocks for layer in block), nn.Linear(128, 128)).eval()
    generator = nn.ModuleList([nn.Linear(4, 4), nn.Linear(128, 4), hidden(4, 5)])
    discriminator = nn.ModuleList([hidden(5, 4), nn.Linear(128, 4), nn.Linear(4, 1)])
    generator_adam = torch.optim.Adam(generator.parameters(), 2e-4, (0.0, 0.9))
    discriminator_adam = torch.optim.Adam(discriminator.parameters(), 8e-4, (0.0, 0.9))
    x, y = map(torch.from_numpy, inputs.gan_rows())

    def draws(features: Any) -> Any:
        return generator[2](generator[0](torch.randn(len(features), 4)) * generator[1](features))

    def judge(outcomes: Any, features: Any) -> Any:
        return discriminator[2](discriminator[0](outcomes) * discriminator[1](features))

    def descend(adam: Any, loss: Any) -> None:
        adam.zero_grad()
        loss.backward(inputs=adam.param_groups[0]["params"])
        adam.step()

    def train() -> None:
        for _ in range(inputs.GAN_EPOCHS):
            for rows in torch.randperm(len(x)).split(inputs.GAN_BATCH):
                with torch.no_grad():
                    features = frozen(x[rows])
                    fakes = draws(features)
                hinge = torch.relu(1 - judge(y[rows], features)) + torch.relu(1 + judge(fakes, features))
                descend(discriminator_adam, hinge.mean())
                descend(generator_adam, -judge(draws(features), features).mean())

    return {"seconds": [each / inputs.GAN_STEPS for each in timed(train, inputs.ROUNDS, warm_up=True)]}


def _ngboost(x: np.ndarray, y: np.ndarray, **settings: Any) -> Any:
    from ngboost import NGBRegressor

    return NGBRegressor(verbose=False, random_state=0, **settings).fit(x, y)


def _normal_draws(model: Any, x: np.ndarray) -> np.ndarray:
    """With NumPy's sampler, which is faster than NGBoost's own `sample`."""
    normal = model.pred_dist(x).params
    return np.random.default_rng(0).normal(normal["loc"], normal["scale"], (inputs.DRAWS, len(x)))


def _engression(x: np.ndarray, y: np.ndarray, epochs: int) -> Any:
    import torch
    from engression import engression

    torch.manual_seed(0)
    return engression(_tensor(x), _tensor(y[:, None]), lr=0.01, num_epochs=epochs, batch_size=1000, verbose=False)


def _engression_draws(model: Any, x: np.ndarray, count: int = inputs.DRAWS) -> np.ndarray:
    # Pieces that fit the processor's cache are its fastest way.
    return np.concatenate([model.sample(rows, sample_size=count)[:, 0].numpy() for rows in _tensor(x).split(10)])


def _tensor(values: np.ndarray) -> Any:
    import torch

    return torch.tensor(values, dtype=torch.float32)


def uci(peer: str, folder: str, names: list[str]) -> Result:
    """Seconds to fit and to make 1,000 draws for each test row. Treeffuser's draws are scaled up from fewer."""
    __import__(peer)

    def fit_and_draw(name: str) -> float:
        _, x, y, x_test, _ = next(splits(Path(folder), name))
        if peer == "ngboost":
            return timed(lambda: _normal_draws(_ngboost(x, y), x_test))[0]
        if peer == "engression":
            return timed(lambda: _engression_draws(_engression(x, y, 500), x_test))[0]
        from treeffuser import Treeffuser

        model, some = Treeffuser(seed=0, verbose=-1), x_test[:TREEFFUSER_ROWS]
        fit, draw = timed(lambda: model.fit(x, y)) + timed(lambda: model.sample(some, TREEFFUSER_DRAWS, seed=0))
        return fit + draw * len(x_test) / len(some) * inputs.DRAWS / TREEFFUSER_DRAWS

    return {name: fit_and_draw(name) for name in names}


def large_ngboost(rows: int, stages: int) -> Result:
    """The time of its default 500 stages, scaled up from the first few: each fits two trees to all the rows."""
    __import__("ngboost")
    x, y = inputs.table(rows)
    return {"seconds": [timed(lambda: _ngboost(x, y, n_estimators=stages))[0] * 500 / stages]}


def large_engression(rows: int, epochs: int, budget: float, draws_file: str) -> Result:
    """Trains for `budget` seconds, and every `epochs` keeps the time so far and its draws for the test rows."""
    __import__("engression")
    (x, y), x_test, models = inputs.table(rows), inputs.table(inputs.TEST_ROWS, 1)[0], []
    seconds = timed(lambda: models.append(_engression(x, y, epochs)))
    model, data = models[0], (_tensor(x), _tensor(y[:, None]))
    model.eval_loss = lambda *_, **__: None  # its closing score of the training rows, which one long call makes once
    draws = [_engression_draws(model, x_test, inputs.TEST_DRAWS)]
    while seconds[-1] < budget:
        seconds.append(seconds[-1] + timed(lambda: model.train(*data, num_epochs=epochs))[0])
        draws.append(_engression_draws(model, x_test, inputs.TEST_DRAWS))
    np.save(draws_file, draws)
    return {"seconds": seconds}


def draws(peer: str) -> Result:
    x = inputs.table(10_000, 1)[0]
    if peer == "engression":
        model = _engression(*inputs.table(2000), 5)
        return {"seconds": timed(lambda: _engression_draws(model, x), 2)}
    model = _ngboost(*inputs.table(2000))
    return {"seconds": timed(lambda: _normal_draws(model, x), inputs.ROUNDS)}


def one_row() -> Result:
    model, waiting = _ngboost(*inputs.table(2000)), iter(inputs.table(201, 1)[0][:, None])
    return {"seconds": timed(lambda: model.pred_dist(next(waiting)).params, 200, warm_up=True)}


def image_features() -> Result:
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained(inputs.BACKBONE).eval()
    pixels = torch.from_numpy(inputs.images(inputs.PHOTOS, inputs.BACKBONE_SIZE)[0]).permute(0, 3, 1, 2)
    with torch.inference_mode():
        return {"seconds": timed(lambda: [model(batch / 255) for batch in pixels.split(8)], 3, warm_up=True)}


if __name__ == "__main__":
    serve(globals())
