import json
import pickle

import numpy as np
import pandas as pd
import pytest
from command_line import served
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from cganuc_tf import CGANClassifier, CGANRegressor, UserError, crps_scorer, load

QUICK = {"feature_members": 4, "feature_epochs": 15, "gan_epochs": 0, "draws": 100}
EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": "Repeating a row changes the batches and the held-out rows.",
    "check_methods_sample_order_invariance": "It allows 1e-7, and float32 rounding depends on the place in a batch.",
}


@parametrize_with_checks(
    [CGANRegressor(**QUICK), CGANClassifier(**QUICK)],
    expected_failed_checks=lambda _: EXCEPTIONS,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def messy_table(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "fixed acidity": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "Größe": 1e12 + 1e6 * rng.normal(size=rows),
            "seed": rng.choice(["a", "b", None], rows),
            "shop": pd.Categorical(rng.integers(40, size=rows)),
            "open": rng.random(rows) < 0.5,
            "when": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=rows), "D"),
            "constant": 7,
        }
    )
    signal = frame["fixed acidity"].fillna(2) + (frame["Größe"] - 1e12) / 1e6 + 2 * (frame["seed"] == "a")
    signal += 2 * (frame["shop"].astype(int) % 2) + frame["open"] + 2 * (frame["when"].dt.day_of_week >= 5)
    return frame, signal + 0.3 * rng.normal(size=rows)


@pytest.fixture(scope="module")
def regressor():
    return CGANRegressor(feature_members=8, feature_epochs=20, gan_epochs=2).fit(*messy_table(1500, 0))


NEW, OUTCOMES = messy_table(300, 1)


def test_it_learns_from_every_kind_of_column(regressor):
    # Missing any one column's effect would leave an error of 0.58 or more.
    assert np.std(regressor.predict(NEW) - OUTCOMES) < 0.55
    assert regressor.predict_distribution(NEW).unfamiliar.mean() < 0.02


@given(st.lists(st.integers(0, 299), min_size=1, max_size=20), st.permutations(list(NEW)))
def test_a_rows_draws_depend_on_neither_its_batch_nor_the_column_order(regressor, rows, columns):
    alone = regressor.predict_distribution(NEW.iloc[rows][columns].assign(extra=1), 50).draws
    np.testing.assert_allclose(alone, regressor.predict_distribution(NEW, 50).draws[rows], atol=1e-4)


def test_another_seed_gives_other_draws(regressor):
    first, second = (regressor.predict_distribution(NEW[:1], seed=seed).draws[0] for seed in (0, 1))
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.1


@pytest.mark.parametrize("change", [{"fixed acidity": 50.0}, {"Größe": -1e300}, {"seed": "new"}, {"open": np.nan}])
def test_rows_unlike_training_are_marked_and_less_certain(regressor, change):
    near, far = regressor.predict_distribution(NEW[:50]), regressor.predict_distribution(NEW[:50].assign(**change))
    assert far.unfamiliar.all() and np.isfinite(far.draws).all()
    assert far.model_stddev().mean() > 2 * near.model_stddev().mean()
    assert far.entropy().mean() > near.entropy().mean() + 0.3


def test_later_dates_are_not_unfamiliar(regressor):
    assert (
        regressor.predict_distribution(NEW.assign(when=NEW["when"] + pd.Timedelta(days=3640))).unfamiliar.mean() < 0.05
    )


def test_the_saved_model_does_the_same_preprocessing(regressor, tmp_path):
    regressor.export(tmp_path / "export")
    schema = json.loads((tmp_path / "export/schema.json").read_text())
    names = {each["column"]: each["name"] for each in schema["inputs"]}
    assert (names["fixed acidity"], names["Größe"], names["seed"]) == ("fixed_acidity", "grosse", "seed_2")
    rows = NEW[:40]
    raw = rows.assign(
        seed=rows["seed"].fillna(""),
        shop=rows["shop"].astype(str),
        open=rows["open"].astype(float),
        when=(rows["when"] - pd.Timestamp(0)).dt.total_seconds(),
    )
    answers = served(tmp_path / "export", "serving_default", **raw.rename(columns=names))
    expected = regressor.predict_distribution(rows)
    np.testing.assert_allclose(answers["quantiles"][..., 0], expected.quantile(schema["quantile_levels"]), atol=1e-4)
    np.testing.assert_allclose(answers["uncertainty"][:, 0], expected.entropy(), atol=1e-3)


def test_saving_loading_and_pickling_keep_the_draws(regressor, tmp_path):
    regressor.save(tmp_path / "model")
    regressor.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(regressor))):
        np.testing.assert_array_equal(copy.predict_distribution(NEW).draws, regressor.predict_distribution(NEW).draws)
        assert copy.get_params() == regressor.get_params()


def test_saving_never_replaces_a_users_files(regressor, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for write in (regressor.save, regressor.export):
        with pytest.raises(UserError, match="in the way"):
            write(tmp_path)
    assert [each.name for each in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("file", ["model.json", "features.json", "features.keras", "generator.keras"])
def test_a_truncated_model_is_refused(regressor, tmp_path, file):
    regressor.save(tmp_path)
    (tmp_path / file).write_bytes((tmp_path / file).read_bytes()[:-50])
    with pytest.raises(UserError, match="damaged"):
        load(tmp_path)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "model.json").write_text('{"format_version": 999}')
    with pytest.raises(UserError, match="Upgrade"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: model.predict(NEW.drop(columns="shop")), "lacks columns.*shop"),
        (lambda model: model.predict(NEW.assign(constant="seven")), "'constant' must hold numbers"),
        (lambda model: model.predict(NEW.assign(when="01/02/2021")), "'when' must hold dates"),
        (lambda model: model.predict(NEW.assign(constant=np.inf)), "row 0: the value is infinite"),
        (lambda model: model.predict_distribution(NEW, 10**7), "n_draws"),
        (lambda model: model.predict_interval(NEW, conformal=True), "conformal_share"),
        (lambda _: CGANRegressor().fit(NEW[:5], OUTCOMES[:5]), "too few rows"),
        (lambda _: CGANRegressor().fit(NEW, OUTCOMES.mask(OUTCOMES.index == 4)), "row 4: the value is missing"),
        (lambda _: CGANRegressor().fit(NEW, NEW["seed"].fillna("c")), "use classification"),
    ],
)
def test_bad_input_is_named(regressor, ask, message):
    with pytest.raises(UserError, match=message):
        ask(regressor)


def linear(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 2))
    return x, x[:, 0] + 0.5 * rng.normal(size=rows)


def test_it_works_in_a_search_over_a_pipeline_with_two_jobs():
    pipeline = make_pipeline(StandardScaler(), CGANRegressor(**QUICK))
    grid = {"cganregressor__feature_epochs": [1, 15]}
    search = GridSearchCV(pipeline, grid, scoring=crps_scorer, cv=2, n_jobs=2, error_score="raise").fit(*linear(200))
    assert search.best_params_ == {"cganregressor__feature_epochs": 15}
    assert search.best_score_ == pytest.approx(-0.5 / np.sqrt(np.pi), abs=0.06)
    x, y = linear(200)
    assert cross_val_score(CGANClassifier(**QUICK), x, y > 0, cv=2).min() > 0.75


def test_many_fits_log_nothing(caplog):
    for seed in range(6):
        CGANRegressor(**QUICK | {"feature_epochs": 1}, random_state=seed).fit(*linear(30)).predict([[0, 0]])
    assert not caplog.records


def test_a_fit_does_not_depend_on_earlier_fits():
    x, y = linear(200)
    settings = QUICK | {"gan_epochs": 30, "feature_width": 12}
    first = CGANRegressor(**settings).fit(x, y)
    before = first.predict(x)
    CGANRegressor(**settings, random_state=1).fit(x, -y)
    second = CGANRegressor(**settings).fit(x, y)
    np.testing.assert_array_equal(first.predict(x), before)
    np.testing.assert_array_equal(second.predict(x), before)
    assert first.curves_ == second.curves_


@pytest.mark.parametrize("factor", [2.0**-60, 2.0**60])
def test_rescaling_the_target_rescales_the_answer(factor):
    x, y = linear(200)
    plain, scaled = (CGANRegressor(**QUICK).fit(x, each).predict_distribution(x) for each in (y, y * factor))
    np.testing.assert_allclose(scaled.draws / factor, plain.draws, atol=1e-9)


def test_sample_weights_move_the_answer():
    x, y = linear(600)
    is_high = np.arange(600) % 2 == 0
    model = CGANRegressor(**QUICK).fit(x, y + 4 * is_high, sample_weight=np.where(is_high, 9.0, 1.0))
    assert np.mean(model.predict(x) - x[:, 0]) == pytest.approx(3.6, abs=0.3)


def test_one_wild_target_does_not_spoil_the_rest():
    x, y = linear(400)
    y[0] = 1e9
    new, outcomes = linear(300, 1)
    distribution = CGANRegressor(**QUICK).fit(x, y).predict_distribution(new)
    assert np.std(distribution.quantile(0.5) - outcomes) < 0.6
    assert np.std(distribution.mean() - outcomes) < 0.8


def test_conformal_intervals_cover_even_for_an_untrained_model():
    new, outcomes = linear(2000, 1)
    model = CGANRegressor(**QUICK | {"feature_epochs": 1}, conformal_share=0.5).fit(*linear(1000))
    low, high = model.predict_interval(new, 0.8, conformal=True)
    assert np.mean((low <= outcomes) & (outcomes <= high)) == pytest.approx(0.8, abs=0.05)
    with pytest.raises(UserError, match="needs 999 conformal rows, and there are 500"):
        model.predict_interval(new, 0.999, conformal=True)


def test_the_classifier_gives_labels_sets_and_a_useful_uncertainty(tmp_path):
    def grades(values):
        return np.array(["low", "=middle", "high"])[np.digitize(values, [-0.5, 0.5])]

    (x, y), (new, outcomes) = linear(1000), linear(1000, 1)
    model = CGANClassifier(**QUICK | {"gan_epochs": 5}, conformal_share=0.4).fit(x, grades(y))
    truth, is_right = grades(outcomes)[:, None] == model.classes_, model.predict(new) == grades(outcomes)
    assert is_right.mean() > 0.66
    for measure in ("entropy", "relative_entropy"):
        uncertainty = model.predict_uncertainty(new, measure)
        assert is_right[uncertainty < np.median(uncertainty)].mean() > is_right.mean() + 0.08
    assert model.predict_set(new, 0.9)[truth].mean() >= 0.9
    assert model.predict_set(new, 0.9, conformal=True)[truth].mean() == pytest.approx(0.9, abs=0.04)
    assert model.predict_proba([[50, 50]]).max() < 0.45
    model.export(tmp_path)
    answers = served(tmp_path, "serving_default", x0=new[:20, 0], x1=new[:20, 1])
    assert answers["label"].tolist() == model.predict(new[:20]).tolist()
    np.testing.assert_allclose(answers["probabilities"], model.predict_proba(new[:20]), atol=1e-5)


@pytest.mark.parametrize("estimator", [CGANRegressor, CGANClassifier])
def test_the_paper_recipe_runs_on_tables(estimator, tmp_path):
    x, y = linear(300)
    y = y if estimator is CGANRegressor else y > 0
    model = estimator(recipe="paper", feature_epochs=100, gan_epochs=400).fit(x, y)
    assert model.score(x, y) > 0.5
    model.save(tmp_path / "model")
    model.export(tmp_path / "export")
    np.testing.assert_array_equal(load(tmp_path / "model").predict(x), model.predict(x))
