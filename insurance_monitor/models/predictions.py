"""A book's predictions, from its columns and model files."""

from collections.abc import Mapping

import polars as pl

from insurance_monitor.experience import PREDICTIONS
from insurance_monitor.features import Kind
from insurance_monitor.models.files import PricingModel


def model_inputs(features: Mapping[str, Kind], models: Mapping[str, PricingModel]) -> dict[str, Kind]:
    """Every column to read as a feature, and how. What a model takes as a category is read as one."""
    inputs = dict(features)
    for model in models.values():
        inputs |= {name: kind for name, kind in model.inputs.items() if inputs.get(name) != "category"}
    return inputs


def predict(
    policies: pl.DataFrame, features: pl.DataFrame, models: Mapping[str, PricingModel]
) -> pl.DataFrame:
    """``frequency``, ``severity`` and ``cost``, as far as the book's model gives them."""
    columns = {name: policies[name] for name in PREDICTIONS if name in policies}
    columns |= {name: pl.Series(model.predict(features, policies)) for name, model in models.items()}
    if columns.keys() == {"frequency", "severity"}:
        columns["cost"] = columns["frequency"] * columns["severity"]
    elif columns.keys() == {"frequency", "cost"}:
        columns["severity"] = columns["cost"] / columns["frequency"]
    return pl.DataFrame({name: columns[name] for name in PREDICTIONS if name in columns})
