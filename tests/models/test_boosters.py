"""LightGBM and XGBoost files. Expected values are each library's own."""

import pickle
import sys

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost

from insurance_monitor.config.models import MODEL_SUFFIXES
from insurance_monitor.errors import ConfigError, InputError
from insurance_monitor.models.files import PICKLES, READERS, load_model

ROWS = 3000
random = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "driver age": np.where(random.random(ROWS) < 0.1, np.nan, random.integers(18, 80, ROWS)),
        "region": pd.Categorical(random.choice(["US", "NA", "EU", None], ROWS), ["US", "NA", "EU", "unused"]),
        "size": random.integers(10, 30, ROWS) / 10,
        "area": pd.Categorical(random.choice([20, 3, 1], ROWS), [20, 1, 3]),
        "garaged": random.random(ROWS) < 0.5,
    }
)
EXPOSURE = random.uniform(0.1, 1, ROWS)
RATE = (
    0.04 * X["size"] * (1 + (X["region"] == "NA") + (X["area"] == 3) + (X["driver age"] < 30) + X["garaged"])
)
COUNTS = random.poisson(RATE * EXPOSURE)
AMOUNTS = random.gamma(2, 5000 * RATE)
BOOK = pl.from_pandas(X.astype({"region": object, "area": int}))


def fit_lightgbm(objective="poisson", target=COUNTS, rows=X, **data):
    settings = {"objective": objective, "verbose": -1, "num_threads": 1}
    return lightgbm.train(settings, lightgbm.Dataset(rows, target, **data), 10)


def fit_xgboost(settings=(), target=COUNTS, rows=X, **data):
    matrix = xgboost.DMatrix(rows, target, enable_categorical=True, **data)
    return xgboost.train({"objective": "count:poisson", "nthread": 1} | dict(settings), matrix, 10)


def by_xgboost(model, **data):
    return model.predict(xgboost.DMatrix(X, enable_categorical=True, **data))


def loaded(model, null_label=None):
    if isinstance(model, xgboost.Booster):
        return load_model("m.json", bytes(model.save_raw("json")), null_label)
    return load_model("m.txt", model.model_to_string().encode(), null_label)


@pytest.mark.parametrize(
    ("objective", "target", "suffix"),
    [
        ("poisson", COUNTS, "csv"),
        ("gamma", AMOUNTS, "xlsx"),
        ("tweedie", COUNTS * AMOUNTS, "parquet"),
        ("regression", AMOUNTS, "parquet"),
    ],
)
def test_lightgbm_in_a_book(tmp_path, priced, objective, target, suffix):
    model = fit_lightgbm(objective, target)
    (tmp_path / "m.txt").write_text(model.model_to_string(), newline="\r\n")
    assert priced("m.txt", BOOK, suffix) == model.predict(X).tolist()


@pytest.mark.parametrize(
    ("objective", "target", "name", "suffix"),
    [
        ("count:poisson", COUNTS, "m.json", "csv"),
        ("reg:gamma", AMOUNTS, "m.ubj", "xlsx"),
        ("reg:tweedie", COUNTS * AMOUNTS, "m.ubj", "parquet"),
        ("reg:squarederror", AMOUNTS + 5000, "m.json", "parquet"),
    ],
)
def test_xgboost_in_a_book(tmp_path, priced, objective, target, name, suffix):
    model = fit_xgboost({"objective": objective}, target)
    model.save_model(tmp_path / name)
    assert priced(name, BOOK, suffix) == by_xgboost(model).tolist()


def test_lightgbm_with_an_offset_predicts_the_annual_rate():
    model = fit_lightgbm(init_score=np.log(EXPOSURE))
    assert loaded(model).predict(BOOK) == pytest.approx(np.exp(model.predict(X, raw_score=True)))


@pytest.mark.parametrize(
    "settings", [{}, {"subsample": 0.7}, {"booster": "dart"}, {"objective": "reg:tweedie"}]
)
def test_xgboost_shows_whether_it_had_an_offset(settings):
    model = fit_xgboost(settings, base_margin=np.log(EXPOSURE))
    expected = by_xgboost(model, base_margin=np.log(EXPOSURE))
    assert loaded(model).predict(BOOK) * EXPOSURE == pytest.approx(expected, rel=1e-5)
    assert load_model("m.ubj", bytes(model.save_raw("ubj"))).predict(BOOK) * EXPOSURE == pytest.approx(
        expected, 1e-5
    )
    model = fit_xgboost(settings, COUNTS / EXPOSURE, weight=EXPOSURE)
    assert loaded(model).predict(BOOK) == pytest.approx(by_xgboost(model))


@pytest.mark.parametrize(("stated", "data"), [("no", {}), ("yes", {"base_margin": np.zeros(ROWS)})])
def test_xgboost_is_told_where_it_cannot_show(stated, data):
    model = fit_xgboost({"base_score": 0.5}, **data)
    with pytest.raises(InputError, match="set_attr"):
        loaded(model)
    model.set_attr(base_margin=stated)
    assert loaded(model).predict(BOOK) == pytest.approx(by_xgboost(model, **data))


def test_early_stopping():
    train, test = (X[:2000], COUNTS[:2000]), (X[2000:], COUNTS[2000:])
    model = xgboost.XGBRegressor(
        objective="count:poisson", enable_categorical=True, early_stopping_rounds=5, n_jobs=1
    )
    model.fit(*train, eval_set=[test], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    assert loaded(model.get_booster()).predict(BOOK) == pytest.approx(model.predict(X))
    data = lightgbm.Dataset(*train)
    settings = {"objective": "poisson", "verbose": -1, "early_stopping_round": 5, "num_threads": 1}
    model = lightgbm.train(settings, data, valid_sets=[data.create_valid(*test)], keep_training_booster=True)
    assert model.best_iteration < model.num_trees()
    assert loaded(model).predict(BOOK) == pytest.approx(model.predict(X))


def test_lightgbm_with_ordered_and_integer_categories():
    rows = X.drop(columns="garaged").assign(region=X["region"].cat.as_ordered())
    model = fit_lightgbm(rows=rows)
    assert loaded(model).predict(BOOK) == pytest.approx(model.predict(rows))
    rows = X.drop(columns="garaged").astype({"area": int})
    model = fit_lightgbm(rows=rows, categorical_feature=["region", "area"])
    assert loaded(model).predict(BOOK) == pytest.approx(model.predict(rows))
    with pytest.raises(InputError, match="which features"):
        loaded(fit_lightgbm(rows=X.assign(area=X["area"].cat.as_ordered())))


def test_new_and_missing_levels():
    model, book = fit_lightgbm(), BOOK.with_columns(region=pl.lit("Asia"))
    assert loaded(model).predict(book) == pytest.approx(
        model.predict(X.assign(region=pd.Categorical(["Asia"] * ROWS)))
    )
    assert loaded(model, "EU").predict(BOOK) == pytest.approx(model.predict(X.fillna({"region": "EU"})))
    with pytest.raises(InputError, match=r"'Asia', which m\.json was not trained on"):
        loaded(fit_xgboost()).predict(book)


@pytest.mark.parametrize(
    ("spelling", "message"), [({"EU": "eu"}, "has 'EU'"), ({"EU": "a", "US": "b", "NA": "c"}, "none")]
)
def test_levels_in_another_spelling_are_refused(spelling, message):
    book = BOOK.with_columns(pl.col("region").replace(spelling))
    with pytest.raises(InputError, match=message):
        loaded(fit_lightgbm()).refuse_doubtful_levels(book, book)


def test_numbers_that_were_read_as_categories():
    model = loaded(fit_lightgbm())
    assert model.predict(BOOK.cast(pl.String)).tolist() == model.predict(BOOK).tolist()
    with pytest.raises(InputError, match="holds text"):
        model.predict(BOOK.with_columns(size=pl.lit("big")))


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda: fit_lightgbm("binary", COUNTS > 0), "scale"),
        (lambda: fit_lightgbm(lambda score, _: (score - COUNTS, np.ones(ROWS))), "scale"),
        (lambda: fit_xgboost({"objective": "binary:logistic"}, COUNTS > 0), "scale"),
        (lambda: fit_lightgbm(rows=X[["size"]].to_numpy()), "no feature names"),
        (lambda: fit_xgboost(rows=X[["size"]].to_numpy()), "no feature names"),
        (lambda: fit_xgboost({"booster": "gblinear"}, rows=X[["size"]]), "not trees"),
        (
            lambda: fit_xgboost(
                rows=X[["size"]].to_numpy().round(), feature_names=["a"], feature_types=["c"]
            ),
            "levels of",
        ),
        (
            lambda: fit_xgboost(rows=X.assign(region=X["region"].cat.rename_categories({"US": "Île"}))),
            "ASCII",
        ),
    ],
)
def test_models_that_cannot_be_priced_from_their_file(fit, message):
    with pytest.raises(InputError, match=message):
        loaded(fit())


def test_files_that_are_not_models():
    for name, whole in (
        ("m.txt", fit_lightgbm().model_to_string().encode()),
        ("m.json", fit_xgboost().save_raw("json")),
    ):
        for content in (b"", b"{}", bytes(whole[: len(whole) // 2])):
            with pytest.raises(InputError, match="save_model"):
                load_model(name, content)
    for name, content in (("m.joblib", b"x"), ("m.json", pickle.dumps(1))):
        with pytest.raises(InputError, match="is a pickle"):
            load_model(name, content)
    assert set(MODEL_SUFFIXES) == {*READERS, *PICKLES}


@pytest.mark.parametrize(("extra", "fit"), [("lightgbm", fit_lightgbm), ("xgboost", fit_xgboost)])
def test_a_missing_library_names_its_extra(monkeypatch, extra, fit):
    model = fit()
    monkeypatch.setitem(sys.modules, extra, None)
    with pytest.raises(ConfigError, match=rf"insurance-monitor\[{extra}\]"):
        loaded(model)
