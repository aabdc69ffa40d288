"""A LightGBM text file as a pricing model."""

import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from insurance_monitor.errors import InputError
from insurance_monitor.models.booster import Booster, library, unknown_scale

OBJECTIVES = (
    "poisson",
    "gamma",
    "tweedie",
    "regression",
    "regression_l1",
    "huber",
    "fair",
    "quantile",
    "mape",
)


class LightGBMFile(Booster):
    """The file holds no `init_score`, so a model trained with log exposure as one predicts the annual rate."""

    takes_new_levels = True

    def __init__(self, name: str, content: bytes, null_label: str | None = None) -> None:
        # LightGBM finds its trees by their offsets, and takes the process down if line endings have moved them.
        text = re.sub(r"\ntree_sizes=.*", "", content.decode("utf-8-sig", "replace").replace("\r\n", "\n"))
        unreadable = InputError(
            f"{name} is not a whole LightGBM model. Save it with booster.save_model(path). "
            "A table of relativities must be a .csv or Excel file."
        )
        if not text.startswith("tree\n") or "\nend of parameters" not in text:
            raise unreadable
        lightgbm = library("lightgbm", name)
        try:
            with redirect_stdout(sys.stderr):
                self._model = lightgbm.Booster(model_str=text)
        except (lightgbm.basic.LightGBMError, ValueError):
            raise unreadable from None
        header = dict(re.findall(r"^(\w+)=(.*)", text.partition("\nTree=")[0], re.MULTILINE))
        if (objective := header.get("objective", "custom").split()[0]) not in OBJECTIVES:
            raise unknown_scale(name, f"the objective '{objective}'")
        features = self._model.feature_name()
        stated = re.search(r"^\[categorical_feature: ([\d,]+)\]", text, re.MULTILINE)
        categorical = sorted(map(int, stated[1].split(","))) if stated else []
        lists = self._model.pandas_categorical or []
        columns = _columns_of(lists, categorical, header["feature_infos"].split())
        if columns is None:
            raise InputError(
                f"{name} does not say which features its lists of categories belong to. Train it with every pandas "
                "category unordered and every categorical feature a pandas category, or put its predictions in a "
                "policy column."
            )
        super().__init__(
            name, features, {features[n]: each for n, each in zip(columns, lists, strict=True)}, null_label
        )

    def _predict(self, matrix: pl.DataFrame) -> NDArray[np.floating]:
        return self._model.predict(
            pl.DataFrame([_as_double(column) for column in matrix]).to_numpy(order="c")
        )


def _as_double(column: pl.Series) -> pl.Series:
    """LightGBM splits doubles, at times on a value of the data. The Float32 of 0.1 must be 0.1 again."""
    has_decimals = column.dtype == pl.Float32 and (column != column.floor()).any()
    return (column.cast(pl.String) if has_decimals else column).cast(pl.Float64)


def _columns_of(
    lists: Sequence[Sequence[Any]], categorical: list[int], ranges: list[str]
) -> list[int] | None:
    """The file lists the levels of each pandas category in order, with no names.

    An ordered category is split as a number, and a categorical feature may have come as plain integers. Then the
    lists are placed by the codes that each feature saw, if that can be done in only one way.
    """
    seen = [[float(end) for end in re.findall(r"[^][:]+", each)] if each != "none" else [] for each in ranges]

    def fits(levels: Sequence[Any], n: int) -> bool:
        return all(code.is_integer() and -(n in categorical) <= code < len(levels) for code in seen[n])

    def earliest(lists: Iterable[Sequence[Any]], columns: Iterable[int]) -> list[int]:
        left = iter(columns)
        return [next((n for n in left if fits(levels, n)), -1) for levels in lists]

    if len(lists) == len(categorical) and all(map(fits, lists, categorical)):
        return categorical
    first, last = earliest(lists, range(len(seen))), earliest(lists[::-1], reversed(range(len(seen))))
    return first if first == last[::-1] and -1 not in first else None
