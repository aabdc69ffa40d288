"""Predictions from policy columns and model files."""

from collections.abc import Iterable, Mapping

import polars as pl

from insurance_monitor.experience import PREDICTIONS
from insurance_monitor.features import Kind
from insurance_monitor.models.catboost_file import CatBoostFile
from insurance_monitor.models.files import PricingModel
from insurance_monitor.models.relativities import RelativityTable
from insurance_monitor.tabular.files import header_key


def model_inputs(features: Mapping[str, Kind], models: Iterable[PricingModel]) -> dict[str, Kind]:
    """Every column to read as a feature, and how. What a fitted model takes as a category is read as one.

    A table matches its levels to numbers too, so it leaves a listed feature as the book has it.
    """
    inputs, spelled = dict(features), {header_key(name): name for name in features}
    for model in models:
        for written, kind in model.inputs.items():
            name = spelled.setdefault(header_key(written), written)  # LightGBM writes spaces as underscores
            name = written if isinstance(model, CatBoostFile) else name
            yields = isinstance(model, RelativityTable) and kind == "category" and name in inputs
            if not yields and inputs.get(name) != "category":
                inputs[name] = kind
    return inputs


def with_implied(given: Mapping[str, pl.Series]) -> pl.DataFrame:
    """``frequency``, ``severity`` and ``cost``, as far as those given imply them."""
    columns = dict(given)
    if columns.keys() == {"frequency", "severity"}:
        columns["cost"] = columns["frequency"] * columns["severity"]
    elif columns.keys() == {"frequency", "cost"}:
        columns["severity"] = columns["cost"] / columns["frequency"]
    return pl.DataFrame({name: columns[name] for name in PREDICTIONS if name in columns})
