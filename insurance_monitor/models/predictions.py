"""Predictions from policy columns and model files."""

from collections.abc import Iterable, Mapping

import polars as pl

from insurance_monitor.experience import PREDICTIONS
from insurance_monitor.features import Kind
from insurance_monitor.models.files import PricingModel


def model_inputs(features: Mapping[str, Kind], models: Iterable[PricingModel]) -> dict[str, Kind]:
    """Every column to read as a feature, and how. What a model takes as a category is read as one."""
    inputs = dict(features)
    for model in models:
        inputs |= {name: kind for name, kind in model.inputs.items() if inputs.get(name) != "category"}
    return inputs


def with_implied(given: Mapping[str, pl.Series]) -> pl.DataFrame:
    """``frequency``, ``severity`` and ``cost``, as far as those given imply them."""
    columns = dict(given)
    if columns.keys() == {"frequency", "severity"}:
        columns["cost"] = columns["frequency"] * columns["severity"]
    elif columns.keys() == {"frequency", "cost"}:
        columns["severity"] = columns["cost"] / columns["frequency"]
    return pl.DataFrame({name: columns[name] for name in PREDICTIONS if name in columns})
