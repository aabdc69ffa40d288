"""Fits CatBoost rate models whose weighted total is the observed one."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats
from insurance_monitor.errors import TooLittleDataError
from insurance_monitor.experience import Experience, Targets
from insurance_monitor.metrics import POWERS, actual_to_expected
from insurance_monitor.models.catboost_file import NULL_LABEL_KEY

if TYPE_CHECKING:
    from catboost import CatBoostRegressor

NULL_LABEL = "(missing)"
LOSSES = {name: "Poisson" if p == 1 else f"Tweedie:variance_power={p}" for name, p in POWERS.items()}
# Judgements: shallow, well-regularised trees suit noisy claims, and a fifth of the rows says when to stop.
DEFAULTS = {
    "iterations": 600,
    "early_stopping_rounds": 40,
    "learning_rate": 0.08,
    "depth": 4,
    "l2_leaf_reg": 20,
    "one_hot_max_size": 64,
}
HELD_OUT = 0.2
MIN_CLAIMS = 30  # a judgement: fewer leave even the level uncertain by a fifth


def catboost_frame(features: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([column if column.dtype.is_numeric() else _text(column) for column in features])


def _text(column: pl.Series) -> pl.Series:
    """CatBoost crashes on an Enum with a name such as ^a.*$, which polars reads as a pattern."""
    text = column.alias("text")
    text = text.cast(pl.String).fill_null(NULL_LABEL) if text.has_nulls() else text
    return (text.cast(pl.String) if column.name[:1] in "^*" else text).alias(column.name)


def fit_trees(
    model: Any, frame: pl.DataFrame, label: np.ndarray, weights: Floats, baseline: Floats | None = None
) -> None:
    """Stops when a seeded part of the rows has not improved for the model's ``early_stopping_rounds``."""
    from catboost import Pool

    text = [column.name for column in frame if not column.dtype.is_numeric()]
    rows = Pool(frame, label, weight=weights / weights.mean(), baseline=baseline, cat_features=text)
    held_out = np.random.default_rng(model.get_param("random_seed")).random(len(label)) < HELD_OUT
    if label.dtype.kind == "i":  # every class must be trained on
        held_out[np.unique(label, return_index=True)[1]] = False
    model.set_params(allow_writing_files=False, verbose=False)
    train, test = (rows.slice(np.flatnonzero(part)) for part in (~held_out, held_out))
    model.fit(train, eval_set=test)


def fit_rate(
    features: pl.DataFrame, totals: Floats, weights: Floats, loss: str, seed: int = 0, **parameters: Any
) -> "CatBoostRegressor":
    """A model of ``totals / weights``: claims or cost per year of exposure, or cost per claim.

    The rate is fitted with the weight beside it, so exposure enters once. Targets are scaled to a mean
    of one, without which Tweedie fits stall, and the scale goes back in through the model's bias.
    """
    from catboost import CatBoostRegressor

    if totals.sum() <= 0:
        raise TooLittleDataError(
            "There is nothing to fit: the claims of the training period total zero or less."
        )
    frame, positive = catboost_frame(features), np.maximum(totals, 0)
    if all(column.n_unique() == 1 for column in frame):
        raise TooLittleDataError(
            "There is nothing to fit: no feature varies. List some under [policies] features."
        )
    rate = positive / weights / (positive.sum() / weights.sum())
    model = CatBoostRegressor(loss_function=loss, random_seed=seed, **DEFAULTS | parameters)
    fit_trees(model, frame, rate, weights)
    model.get_metadata()[NULL_LABEL_KEY] = NULL_LABEL
    rescale(model, totals.sum() / (predict_rate(model, features) @ weights))
    return model


def predict_rate(model: "CatBoostRegressor", features: pl.DataFrame) -> Floats:
    return np.asarray(model.predict(catboost_frame(features), prediction_type="Exponent"))


def rescale(model: "CatBoostRegressor", factor: float) -> None:
    scale, bias = model.get_scale_and_bias()
    model.set_scale_and_bias(scale, bias + np.log(factor))


def model_bytes(model: "CatBoostRegressor") -> bytes:
    """CatBoost saves only to a path."""
    with TemporaryDirectory() as scratch:
        model.save_model(path := f"{scratch}/model.cbm")
        return Path(path).read_bytes()


def fit_models(
    experience: Experience, targets: Targets, wanted: Collection[str], seed: int = 0, **parameters: Any
) -> Mapping[str, "CatBoostRegressor"]:
    """The ``wanted`` of frequency, severity and cost, on the mean of the targets' draws."""
    features = experience.features[targets.units["cover"]]
    exposure, counts = targets.units["exposure"].to_numpy(), targets.counts().mean(axis=0)
    if counts.sum() < MIN_CLAIMS:
        raise TooLittleDataError(
            f"The training period has {counts.sum():.0f} claims and a model needs {MIN_CLAIMS}. Move trained_through later."
        )
    if set(wanted) != {"frequency"} and "amount" not in targets.claims:
        raise TooLittleDataError("The amounts cannot be developed yet. Give a [development] pattern.")
    models = {}
    if "frequency" in wanted:
        models["frequency"] = fit_rate(features, counts, exposure, LOSSES["frequency"], seed, **parameters)
    if set(wanted) == {"frequency"}:
        return models
    costs, claimed = targets.costs().mean(axis=0), counts > 0
    if "cost" in wanted:
        models["cost"] = fit_rate(features, costs, exposure, LOSSES["cost"], seed, **parameters)
    if "severity" in wanted:
        severity = fit_rate(
            features.filter(claimed), costs[claimed], counts[claimed], LOSSES["severity"], seed, **parameters
        )
        if "frequency" in models:  # each has an A/E of one alone; the price is their product
            rates = predict_rate(models["frequency"], features) * predict_rate(severity, features)
            rescale(severity, actual_to_expected(costs, rates, exposure))
        models["severity"] = severity
    return models


def accidents_through(experience: Experience, last: date) -> Experience:
    """Only the cover and accidents up to ``last``, with all that has since become known of them."""
    return replace(
        experience.with_claims(experience.claims["accident_date"] <= last),
        covers=(covers := experience.rewind(min(last, experience.as_of)).covers),
        features=experience.features.head(covers.height),
    )
