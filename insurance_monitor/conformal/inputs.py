"""Polars, pandas, NumPy and plain lists, brought to one form without importing pandas."""

from typing import Any

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats
from insurance_monitor.errors import InputError


def _is_pandas(data: Any) -> bool:
    return type(data).__module__.partition(".")[0] == "pandas"


def as_frame(data: Any, rows: int) -> pl.DataFrame:
    """An array's columns are named ``column_0``, ``column_1`` and so on."""
    if _is_pandas(data):
        frame = pl.from_pandas(data)
    elif isinstance(data, list) or (isinstance(data, np.ndarray) and data.dtype == object):
        # These may mix text and numbers, so each column's type is inferred on its own.
        columns = np.asarray(data, dtype=object).reshape(len(data), -1).T
        frame = pl.DataFrame(columns.tolist(), orient="col", strict=False)
    else:
        frame = pl.DataFrame(data)
    if frame.height != rows:
        raise InputError(f"X has {frame.height:,} rows, but there are {rows:,} predictions.")
    return frame


def as_series(values: Any, name: str, table: Any = None, rows: int | None = None) -> pl.Series:
    """``values``, or the column of ``table`` that it names. One value stands for every row."""
    if isinstance(values, str):
        if values not in list(getattr(table, "columns", [])):
            raise InputError(f"{name} is '{values}', but the table has no such column.")
        values = table[values]
    if np.isscalar(values):
        values = np.full(1 if rows is None else rows, values)
    if not isinstance(values, pl.Series | list) and np.ndim(values) > 1:
        if np.shape(values)[1:] != (1,):
            raise InputError(f"{name} has shape {np.shape(values)}, but must hold one value a row.")
        values = np.asarray(values).ravel()
    series = pl.Series(values, strict=False)
    if rows is not None and len(series) != rows:
        raise InputError(f"{name} has {len(series):,} values, but there are {rows:,} rows.")
    return series


def as_numbers(values: Any, name: str, table: Any = None, rows: int | None = None) -> Floats:
    """Missing values become NaN."""
    series = as_series(values, name, table, rows)
    if not (series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Null)):
        raise InputError(f"{name} must hold numbers, but holds {series.dtype}.")
    return series.cast(pl.Float64).to_numpy()


def predicted(model: Any, features: Any) -> Any:
    """On the response scale, which a loaded CatBoost model with a log link does not give unasked."""
    last = model.steps[-1][1] if hasattr(model, "steps") else model  # a pipeline hands keywords on
    if not any(kind.__module__ == "catboost.core" for kind in type(last).__mro__):
        return model.predict(features)
    loss = last.get_all_params().get("loss_function") if "params" in dict(last.get_metadata()) else None
    if not loss:
        raise InputError(
            "This CatBoost model does not record its loss, so the scale of its output is not known. "
            "Pass its predictions, on the response scale, as predictions=."
        )
    log_link = loss.startswith(("Poisson", "Tweedie"))
    return model.predict(features, **({"prediction_type": "Exponent"} if log_link else {}))
