"""A book's predictions, from its columns and CatBoost files, always on the response scale."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from insurance_monitor.errors import ConfigError, InputError
from insurance_monitor.experience import PREDICTIONS

PROBE_ROWS = 500
NULL_LABEL_KEY = "insurance_monitor.null_label"
PREDICTION_TYPES = {"Poisson": "Exponent", "Tweedie": "Exponent"} | dict.fromkeys(
    ("RMSE", "MAE", "Huber", "Lq", "Quantile", "Expectile", "MAPE", "LogCosh"), "RawFormulaVal"
)


class PricingModel:
    """A `.cbm` file. It is given no exposure, so one trained with an offset predicts the annual rate."""

    def __init__(self, name: str, content: bytes, null_label: str | None = None) -> None:
        from catboost import CatBoost, CatBoostError

        self.name = name
        try:
            self._model = CatBoost().load_model(blob=content)
        except CatBoostError:
            raise InputError(
                f"{name} is not a CatBoost model. Save it with model.save_model(path)."
            ) from None
        metadata = dict(self._model.get_metadata())
        loss = (
            self._model.get_all_params().get("loss_function", "")
            if "params" in metadata
            else "an unknown loss"
        )
        if loss.split(":")[0] not in PREDICTION_TYPES:
            raise InputError(
                f"{name} was trained with {loss}, so the scale of its output is not known. Use a Poisson, "
                "Tweedie or RMSE model, or put its predictions in a policy column."
            )
        self._prediction_type = PREDICTION_TYPES[loss.split(":")[0]]
        self._null_label = null_label if null_label is not None else metadata.get(NULL_LABEL_KEY)
        text = set(self._model.get_cat_feature_indices())
        self.inputs: dict[str, bool] = {name: n in text for n, name in enumerate(self._model.feature_names_)}
        if list(self.inputs) == [str(n) for n in range(len(self.inputs))]:
            raise InputError(
                f"{name} has no feature names. Give them with model.set_feature_names() and save it again."
            )

    def predict(self, features: pl.DataFrame) -> NDArray[np.float64]:
        if features.is_empty():
            return np.empty(0)
        columns = [self._input(features[name], is_text) for name, is_text in self.inputs.items()]
        predicted = self._predict(self._as_trained(pl.DataFrame(columns)))
        if unusable := int((~(np.isfinite(predicted) & (predicted > 0))).sum()):
            raise InputError(
                f"{self.name} predicts zero or less for {unusable:,} policies. A price must be positive: "
                "train it with a Poisson or Tweedie loss."
            )
        return np.asarray(predicted, np.float64)

    def _predict(self, rows: pl.DataFrame) -> NDArray[np.float64]:
        return self._model.predict(rows, prediction_type=self._prediction_type)

    def _as_trained(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Flags and numeric codes in the spelling that the model knows: true may have been 1, and 3 may have been 3.0.

        CatBoost keeps only hashes, and takes any other spelling for a new level. So ask which one moves a prediction.
        """
        probe = rows.gather_every(1 + rows.height // PROBE_ROWS)
        for name in [name for name, is_text in self.inputs.items() if is_text]:
            levels = rows[name].unique().cast(pl.String).sort()
            if not (others := _other_spellings(levels)):
                continue
            cycle = np.arange(probe.height) % len(levels)
            unknown = self._predict(probe.with_columns(pl.lit("\x00").alias(name)))
            for spelling in (levels, *others):
                if (self._predict(probe.with_columns(spelling.gather(cycle))) != unknown).any():
                    rows = rows.with_columns(rows[name].cast(pl.String).replace(levels, spelling))
                    break
        return rows

    def _input(self, values: pl.Series, is_text: bool) -> pl.Series:
        if not is_text and not values.dtype.is_numeric():
            raise InputError(f"{self.name} takes '{values.name}' as a number, but the column holds text.")
        if is_text and values.has_nulls() and self._null_label is None:
            raise ConfigError(
                f"'{values.name}' is missing for {values.null_count():,} policies, and {self.name} does not say what "
                'stood for missing in training. Set that label under [model], as in null_label = "missing".'
            )
        return without_nulls(values, self._null_label) if is_text else values


def _other_spellings(levels: pl.Series) -> list[pl.Series]:
    lower = levels.str.to_lowercase()
    if lower.is_in(["true", "false"]).any():
        pairs = (("1", "0"), ("True", "False"), ("true", "false"), ("TRUE", "FALSE"))
        return [
            levels.zip_with(~lower.is_in(["true", "false"]), lower.replace(["true", "false"], list(pair)))
            for pair in pairs
        ]
    return [levels.str.replace(r"^(-?\d+)$", "${1}.0")] if levels.str.contains(r"^-?\d+$").any() else []


def without_nulls(values: pl.Series, null_label: Any) -> pl.Series:
    """A text feature as CatBoost takes it, which is without nulls."""
    return values.cast(pl.String).fill_null(null_label) if values.has_nulls() else values


def model_inputs(features: list[str], models: Mapping[str, PricingModel]) -> dict[str, bool]:
    """Every column to read as a feature, and whether some model needs it as text."""
    inputs = dict.fromkeys(features, False)
    for model in models.values():
        for name, is_text in model.inputs.items():
            inputs[name] = inputs.get(name, False) or is_text
    return inputs


def predict(
    policies: pl.DataFrame, features: pl.DataFrame, models: Mapping[str, PricingModel]
) -> pl.DataFrame:
    """``frequency``, ``severity`` and ``cost``, as far as the book's model gives them."""
    columns = {name: policies[name] for name in PREDICTIONS if name in policies}
    columns |= {name: pl.Series(model.predict(features)) for name, model in models.items()}
    if columns.keys() == {"frequency", "severity"}:
        columns["cost"] = columns["frequency"] * columns["severity"]
    elif columns.keys() == {"frequency", "cost"}:
        columns["severity"] = columns["cost"] / columns["frequency"]
    return pl.DataFrame({name: columns[name] for name in PREDICTIONS if name in columns})
