"""`cganuc reproduce stock`: the paper's comparison of ANN-n, BNN-n and cGAN-UC-n, beside the default recipe."""

from absl import flags

from cganuc_tf.components.baselines import price_baselines
from cganuc_tf.components.feature_train import price_features
from cganuc_tf.components.gan_train import gan_train
from cganuc_tf.components.ingest import ingest_prices
from cganuc_tf.components.spec import Source
from cganuc_tf.components.stock_study import tabulate_study
from cganuc_tf.data.options import PriceOptions
from cganuc_tf.errors import UserError
from cganuc_tf.folders import read_json
from cganuc_tf.pipelines import stock
from cganuc_tf.pipelines.arguments import DATA, DEVICES, LIST, RECIPE_SETTINGS, SEED, TEXT, Arguments, Flag
from cganuc_tf.pipelines.graph import Pipeline, Step
from cganuc_tf.pipelines.launch import launch
from cganuc_tf.pipelines.orchestrator import RunResult
from cganuc_tf.pipelines.printing import print_outputs, print_scores, print_table
from cganuc_tf.recipes import RECIPES, Recipe, make_recipe

HORIZON = 5
SCHEDULE = ("feature_epochs", "gan_epochs")
FLAGS = {
    **DATA,
    "out": Flag(TEXT, "stock-study", "The folder of outputs"),
    **stock.READING,
    "test_from": Flag(TEXT, None, "YYYY-MM-DD: score from this date on. By default, the last fifth"),
    **SEED,
    **DEVICES,
    "seeds": Flag(flags.IntegerParser(1, 100), 3, "How many seeds, counting up from --seed"),
    "depths": Flag(LIST, "3,5,7", "Each n of ANN-n, BNN-n and cGAN-UC-n"),
    "recipes": Flag(LIST, ",".join(RECIPES), "Whose GANs to train"),
    **{name: RECIPE_SETTINGS[name] for name in SCHEDULE},
}


def main(arguments: Arguments) -> RunResult:
    path, name = stock.price_source(arguments)
    options, test_from = arguments.options(PriceOptions), stock.iso_date("test_from", arguments.test_from)
    if not arguments.depths or not all(each.isdecimal() for each in arguments.depths):
        raise UserError(f"--depths must be whole numbers, such as 3,5,7; got {','.join(arguments.depths)!r}.")
    depths, seeds = sorted(set(map(int, arguments.depths))), range(arguments.seed, arguments.seed + arguments.seeds)
    schedule = {setting: getattr(arguments, setting) for setting in SCHEDULE}
    recipes = _recipes(arguments.recipes, depths, schedule)
    split = {"test_from": test_from, "horizon": HORIZON, "window": None}
    ingest = Step("ingest", ingest_prices, source=Source(path), name=name, options=options, **split)
    record = {"test_from": test_from, "seeds": list(seeds), "depths": depths, "models": list(recipes), **schedule}
    stock.use_one_thread_for_each_operation()
    result = launch(study_pipeline(ingest, recipes, depths, seeds), arguments, record)
    metrics = read_json(result.folder / "metrics.json")
    print_scores(metrics, ("correlation", "rmse", "direction", "crps", "coverage_90"))
    print_table("Claims", ["claim", "finding"], ([claim, own["finding"]] for claim, own in metrics["claims"].items()))
    print_outputs(result)
    return result


def _recipes(wanted: list[str], depths: list[int], schedule: dict[str, int | None]) -> dict[str, Recipe]:
    if not wanted or set(wanted) - set(RECIPES):
        raise UserError(f"--recipes must list some of {', '.join(RECIPES)}; got {','.join(wanted)!r}.")
    recipes = {f"cgan_uc_{depth}": make_recipe("paper", "prices", gan_depth=depth, **schedule) for depth in depths}
    recipes["calibrated"] = make_recipe("calibrated", "prices", **schedule)
    recipes["calibrated_no_gan"] = make_recipe("calibrated", "prices", **schedule | {"gan_epochs": 0})
    return {name: recipe for name, recipe in recipes.items() if recipe.name in wanted}


def study_pipeline(ingest: Step, recipes: dict[str, Recipe], depths: list[int], seeds: range) -> Pipeline:
    """The GANs of one recipe and seed share a feature network. More seeds reuse the steps of the earlier ones."""
    data, gans, baselines = ingest.output("data"), [], []
    features: dict[str, Step] = {}
    for seed in seeds:
        for name, recipe in recipes.items():
            shared = f"features-{recipe.name}-seed-{seed}"
            settings = {"all_prices": False, "window": recipe.window, "settings": recipe.feature, "seed": seed}
            network = features.setdefault(shared, Step(shared, price_features, data=data, **settings))
            gans.append(
                Step(f"{name}-seed-{seed}", gan_train, features=network.output("features"), recipe=recipe, seed=seed)
            )
        baselines += [
            Step(f"baselines-{depth}-seed-{seed}", price_baselines, data=data, depth=depth, seed=seed)
            for depth in depths
        ]
    table = Step(
        "tabulate",
        tabulate_study,
        data=data,
        baselines=[step.output("predictions") for step in baselines],
        models=[step.output("model") for step in gans],
        depths=depths * len(seeds),
        names=list(recipes) * len(seeds),
    )
    publish = {file: table.output("report") / file for file in ("report.html", "metrics.json", "study.csv")}
    return Pipeline("stock-study", [ingest, *gans, *features.values(), *baselines, table], publish)
