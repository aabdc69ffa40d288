"""A training and calibration split that never cuts through a period."""

from typing import Any, Literal

import polars as pl

from insurance_monitor.conformal.inputs import as_series
from insurance_monitor.errors import InputError

MONTHS = {"year": 12, "quarter": 3, "month": 1}


def temporal_split(
    data: Any, when: Any, periods: int = 1, grain: Literal["year", "quarter", "month"] = "year"
) -> tuple[Any, Any]:
    """Split ``data`` into earlier rows, for training, and its last ``periods`` periods, for calibration.

    ``when`` is a column's name or its values: dates, ISO text, timestamps (read in their own zone), or
    whole numbers such as accident years, each of which is a period. Rows keep their order and their type.

    >>> train, calibration = temporal_split(pl.DataFrame({"year": [2021, 2022, 2022, 2023]}), "year")
    >>> calibration["year"].to_list()
    [2023]
    """
    if grain not in MONTHS:
        raise InputError(f"The grain is '{grain}', but must be 'year', 'quarter' or 'month'.")
    period = _period(as_series(when, "when", data, len(data)), MONTHS[grain])
    if period.has_nulls():
        raise InputError(
            f"{period.null_count():,} rows have no date or whole year. Mend them or leave them out."
        )
    distinct = period.unique().sort()
    if not 1 <= periods < len(distinct):
        raise InputError(
            f"The data hold {len(distinct)} periods, so {periods} cannot be kept for calibration with some "
            "left for training. Ask for fewer, or use a finer grain."
        )
    late = (period >= distinct[-periods]).to_numpy()
    return (
        (data.filter(~late), data.filter(late))
        if isinstance(data, pl.DataFrame)
        else (data[~late], data[late])
    )


def _period(when: pl.Series, months: int) -> pl.Series:
    if when.dtype.is_numeric():
        whole = when.cast(pl.Int64, strict=False)
        return whole.set(whole != when, None)
    if when.dtype == pl.String:
        when = when.str.head(10).str.to_date("%Y-%m-%d", strict=False)
    if when.dtype not in (pl.Date, pl.Datetime):
        raise InputError(f"when must hold dates, timestamps or whole years, but holds {when.dtype}.")
    return (when.dt.year() * 12 + when.dt.month() - 1) // months
