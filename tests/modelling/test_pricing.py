from datetime import date

import numpy as np
import polars as pl
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor, Pool

from insurance_monitor.errors import ConfigError, InputError
from insurance_monitor.modelling.training import fit_models, predict_rate
from insurance_monitor.models.catboost_file import CatBoostFile
from insurance_monitor.simulation import Scenario, simulate

QUIET = {"verbose": False, "allow_writing_files": False, "iterations": 150, "depth": 2, "learning_rate": 0.2}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    features = pl.DataFrame({"age": rng.uniform(18, 80, 20_000), "area": rng.choice(["town", "NA"], 20_000)})
    rate, exposure = np.where(features["area"] == "town", 0.4, 0.2), rng.uniform(0.1, 0.5, 20_000)
    return features, rate, exposure, rng.poisson(rate * exposure)


def reloaded(model, folder, null_label=None):
    model.save_model(str(folder / "model.cbm"))
    return CatBoostFile("model.cbm", (folder / "model.cbm").read_bytes(), null_label)


def test_a_model_trained_with_an_offset_predicts_the_annual_rate(rows, tmp_path):
    features, rate, exposure, counts = rows
    pool = Pool(features, counts, cat_features=["area"], baseline=np.log(exposure))
    model = reloaded(CatBoostRegressor(loss_function="Poisson", **QUIET).fit(pool), tmp_path)
    assert model.predict(features.select("area", "age")).mean() == pytest.approx(rate.mean(), rel=0.06)


def test_a_missing_category_takes_the_training_label_or_is_refused(rows, tmp_path):
    features, _, exposure, counts = rows
    fitted = CatBoostRegressor(loss_function="Tweedie:variance_power=1.3", cat_features=["area"], **QUIET)
    fitted.fit(features, counts / exposure)
    missing = features.with_columns(pl.col("area").replace("NA", None))
    with pytest.raises(ConfigError, match="null_label"):
        reloaded(fitted, tmp_path).predict(missing)
    assert reloaded(fitted, tmp_path, "NA").predict(missing) == pytest.approx(fitted.predict(features))


@pytest.mark.parametrize(
    ("trained_on", "read_as"),
    [
        ([True, False], ["true", "false"]),
        (["True", "False"], ["TRUE", "FALSE"]),
        (["3.0", "4.0"], ["3", "4"]),
        ([3, 4], ["3", "4"]),
    ],
)
def test_flags_and_codes_reach_the_model_as_it_saw_them(tmp_path, trained_on, read_as):
    fitted = CatBoostRegressor(cat_features=["kind"], **QUIET).fit(
        pl.DataFrame({"kind": trained_on * 50}), [2, 1] * 50
    )
    model = reloaded(fitted, tmp_path)
    assert model.predict(pl.DataFrame({"kind": read_as})) == pytest.approx([2, 1], abs=0.01)
    assert [model.predict(pl.DataFrame({"kind": [level]}))[0] for level in read_as] == pytest.approx(
        [2, 1], abs=0.01
    )


def test_a_model_whose_output_is_no_rate_is_refused(rows, tmp_path):
    features, *_, counts = rows
    with pytest.raises(InputError, match="Logloss"):
        reloaded(CatBoostClassifier(cat_features=["area"], **QUIET).fit(features, counts > 0), tmp_path)
    with pytest.raises(InputError, match="not a CatBoost model"):
        CatBoostFile("notes.cbm", b"hello")


def test_fitted_models_balance_and_find_the_true_rates(tmp_path):
    book = simulate(Scenario(policies_per_year=20_000, years=3, frequency=0.2))
    experience, targets = book.experience(date(2019, 12, 31)), book.true_targets([2017, 2018, 2019])
    models = fit_models(experience, targets, ["frequency", "severity", "cost"])
    features, exposure = experience.features[targets.units["cover"]], targets.units["exposure"].to_numpy()
    frequency, severity = (
        reloaded(models[name], tmp_path).predict(features) for name in ("frequency", "severity")
    )
    assert exposure @ frequency == pytest.approx(targets.counts().sum())
    assert exposure @ (frequency * severity) == pytest.approx(targets.costs().sum())
    assert exposure @ predict_rate(models["cost"], features) == pytest.approx(targets.costs().sum())
    assert np.corrcoef(frequency, experience.covers["frequency"].gather(targets.units["cover"]))[0, 1] > 0.95
