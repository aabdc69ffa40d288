"""A CatBoost file as a pricing model."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from insurance_monitor.errors import ConfigError, InputError
from insurance_monitor.features import UNSPELLED, WRITTEN, Kind
from insurance_monitor.models.inputs import numbers, positive
from insurance_monitor.models.levels import Levels, training_levels

NULL_LABEL_KEY = "insurance_monitor.null_label"
PREDICTION_TYPES = {"Poisson": "Exponent", "Tweedie": "Exponent"} | dict.fromkeys(
    ("RMSE", "MAE", "Huber", "Lq", "Quantile", "Expectile", "MAPE", "LogCosh"), "RawFormulaVal"
)


class CatBoostFile:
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
        self._trained_on_tidy_text = NULL_LABEL_KEY in metadata
        text = set(self._model.get_cat_feature_indices())
        self.inputs: dict[str, Kind] = {
            name: "category" if n in text else "number" for n, name in enumerate(self._model.feature_names_)
        }
        if list(self.inputs) == [str(n) for n in range(len(self.inputs))]:
            raise InputError(
                f"{name} has no feature names. Give them with model.set_feature_names() and save it again."
            )

    def predict(self, features: pl.DataFrame, policies: pl.DataFrame | None = None) -> NDArray[np.float64]:
        """``policies`` has the features as written, where that differs."""
        if features.is_empty():
            return np.empty(0)
        columns = [self._as_trained(features[name], policies).alias(name) for name in self.inputs]
        predicted = self._model.predict(pl.DataFrame(columns), prediction_type=self._prediction_type)
        return positive(self.name, predicted)

    def refuse_doubtful_levels(self, features: pl.DataFrame, policies: pl.DataFrame) -> None:
        """A whole book shows what one row cannot: that it is not spelled as the training data was."""
        for name in [name for name, kind in self.inputs.items() if kind == "category"]:
            levels, written = self._levels[name], self._written(features[name], policies)
            matched = self._match(features[name], written)
            unlisted = set(written.unique()) - matched.keys()
            if levels.hashes and not matched and len(unlisted) > 1:
                raise InputError(
                    f"{self.name} knows none of the values of '{name}'. Spell them as they were in training."
                )
            values_of = Counter(matched.values())
            doubtful = [
                text for text, level in matched.items() if text and text != level and values_of[level] > 1
            ]
            if doubtful and not levels.complete:
                raise InputError(
                    f"'{name}' holds {min(doubtful).removeprefix(UNSPELLED)!r}, and {self.name} does not say whether "
                    f"that was its level {matched[min(doubtful)]!r}, which other rows have, or another. Write both in "
                    "one way, or put the model's predictions in a policy column."
                )

    @cached_property
    def _levels(self) -> dict[str, Levels]:
        return training_levels(self._model)

    def _written(self, tidy: pl.Series, policies: pl.DataFrame | None) -> pl.Series:
        written = tidy if policies is None else policies.get_column(WRITTEN + tidy.name, default=tidy)
        if self._trained_on_tidy_text and written.dtype == pl.String:
            return written.str.normalize().str.strip_chars().set(tidy.is_null(), None)
        return tidy if self._trained_on_tidy_text else written

    def _match(self, tidy: pl.Series, written: pl.Series) -> dict[str | None, str]:
        """The listed level of each value that has one. A word for missing, such as NA, may be a real level."""
        levels = self._levels[tidy.name]
        try:
            matched: dict[Any, str] = levels.match(written.unique().drop_nulls().cast(pl.String))
        except InputError as error:
            raise InputError(f"{self.name} takes '{tidy.name}' as a category, and {error}") from None
        missing = set(written.filter(tidy.is_null()).unique()) - matched.keys()
        if self._null_label is None and (None in missing or (missing and levels.complete)):
            raise ConfigError(
                f"'{tidy.name}' is missing for {tidy.null_count():,} policies, and {self.name} does not say what "
                'stood for missing in training. Set that label under [model], as in null_label = "missing".'
            )
        if missing and self._null_label is not None and levels.listed([self._null_label]):
            matched |= dict.fromkeys(missing, self._null_label)
        return matched

    def _as_trained(self, tidy: pl.Series, policies: pl.DataFrame | None) -> pl.Series:
        if self.inputs[tidy.name] == "number":
            return numbers(self.name, tidy, None if self._trained_on_tidy_text else policies)
        written = self._written(tidy, policies)
        matched = self._match(tidy, written)
        if self._null_label is not None:
            matched = dict.fromkeys(written.filter(tidy.is_null()).unique(), self._null_label) | matched
        return written.cast(pl.String).replace(matched)
