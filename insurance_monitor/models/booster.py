"""What LightGBM and XGBoost files share: they take a matrix of numbers, with a code for each category."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from types import ModuleType

import numpy as np
import polars as pl
from numpy.typing import NDArray

from insurance_monitor.errors import ConfigError, InputError
from insurance_monitor.features import Kind
from insurance_monitor.models import inputs
from insurance_monitor.tabular.files import header_key


def library(extra: str, model: str) -> ModuleType:
    try:
        return import_module(extra)
    except ImportError:
        raise ConfigError(
            f"{model} needs {extra}, which is not installed. Install it with pip install 'insurance-monitor[{extra}]', "
            f"or uv sync --extra {extra}."
        ) from None


def unknown_scale(model: str, objective: str) -> InputError:
    return InputError(
        f"{model} was trained with {objective}, so the scale of its output is not known. Use a Poisson, gamma, "
        "Tweedie or squared-error model, or put its predictions in a policy column."
    )


class Booster:
    """``levels`` has the levels of each categorical feature, in the order of their codes."""

    takes_new_levels: bool

    def __init__(
        self,
        name: str,
        features: Sequence[str],
        levels: Mapping[str, Sequence[object]],
        null_label: str | None,
    ) -> None:
        if not features or features[0] == "Column_0":
            raise InputError(f"{name} has no feature names. Train it on a data frame, and save it again.")
        self.name, self._null_label = name, null_label
        self.inputs: dict[str, Kind] = {each: "category" if each in levels else "number" for each in features}
        self._codes = {each: {str(level): n for n, level in enumerate(levels[each])} for each in levels}

    def predict(self, features: pl.DataFrame, policies: pl.DataFrame | None = None) -> NDArray[np.float64]:
        """``policies`` has the features as written, where that differs."""
        if features.is_empty():
            return np.empty(0)
        columns = [self._as_trained(name, features, policies).alias(name) for name in self.inputs]
        return inputs.positive(self.name, self._predict(pl.DataFrame(columns)))

    def refuse_doubtful_levels(self, features: pl.DataFrame, policies: pl.DataFrame) -> None:
        """A level that is spelled in another way would be priced as a new one."""
        for name, codes in self._codes.items():
            values, _, matched = self._match(name, features, policies)
            inputs.refuse_merged_codes(self.name, name, matched)
            new = [value for value in values if value not in matched]
            alike = {header_key(level): level for level in codes.keys() - matched.values()}
            if respelled := [value for value in new if header_key(value) in alike]:
                raise InputError(
                    f"'{name}' holds {respelled[0]!r}, and {self.name} has {alike[header_key(respelled[0])]!r}. "
                    "Spell the values as they were in training."
                )
            if len(new) > 1 and not matched:
                raise InputError(
                    f"{self.name} knows none of the values of '{name}'. Spell them as they were in training."
                )

    def _predict(self, matrix: pl.DataFrame) -> NDArray[np.floating]:
        raise NotImplementedError

    def _match(
        self, name: str, features: pl.DataFrame, policies: pl.DataFrame | None
    ) -> tuple[list[str], NDArray[np.intp], dict[str, str]]:
        levels = self._codes[name]
        values, places = inputs.categories(
            inputs.restored(inputs.feature_column(features, name), policies, levels)
        )
        plain = [{text: inputs.plain_spelling(text) for text in side} for side in (values, levels)]
        return values, places, inputs.match_levels(self.name, name, *plain)

    def _as_trained(self, name: str, features: pl.DataFrame, policies: pl.DataFrame | None) -> pl.Series:
        if name not in self._codes:
            return inputs.numbers(self.name, inputs.feature_column(features, name), policies)
        values, places, matched = self._match(name, features, policies)
        levels = [*map(matched.get, values), self._null_label]
        codes = [None if level is None else self._codes[name].get(level) for level in levels]
        coded = pl.Series(codes, dtype=pl.Int32).gather(places)
        new = coded.is_null() & pl.Series(places < len(values))
        if new.any() and not self.takes_new_levels:
            raise InputError(
                f"'{name}' holds {values[places[new.arg_true()[0]]]!r}, which {self.name} was not trained on and "
                "cannot price. Map it to a known level in the extract, or put the predictions in a policy column."
            )
        return coded
