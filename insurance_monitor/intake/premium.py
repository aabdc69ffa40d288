"""The premium on policy rows: what makes it usable, how it earns, and its control totals."""

from dataclasses import replace

import polars as pl

from insurance_monitor.config.tables import PolicySource
from insurance_monitor.errors import InputError
from insurance_monitor.experience import days_covered, exposure_from_dates
from insurance_monitor.intake.extract import Extract
from insurance_monitor.intake.row_validation import MAX_HISTORY_YEARS, Reconciliation, RowValidator, total

PREMIUM = pl.col("premium")
UNUSABLE = {
    "premium missing, unreadable or negative": ~(PREMIUM >= 0).fill_null(False),
    "premium for cover with no real end date": (days_covered() > 366 * MAX_HISTORY_YEARS).fill_null(False),
}


def whole_exposure(policies: pl.DataFrame) -> pl.Expr:
    """Years of cover on each row, earned or not."""
    return pl.col("exposure") if "exposure" in policies else exposure_from_dates()


def yearly_premium(policies: pl.DataFrame) -> pl.Series:
    """Per year of exposure, like a predicted cost, so that it earns just as exposure does."""
    return policies.select(PREMIUM / whole_exposure(policies)).to_series()


def own_premium(extract: Extract, name: str = "premium") -> pl.Series:
    """The book's share of what the column holds."""
    assert isinstance(extract.source, PolicySource)
    return extract.numbers(name) * extract.source.premium_share


def read_premium(extract: Extract, cover: pl.DataFrame, *, needed: bool) -> list[pl.Series]:
    """A column that is merely called "premium" costs the book no rows: it is used whole or not at all."""
    if needed:
        extract.require(["premium"])
    if "premium" not in extract:
        return []
    source = extract.source
    assert isinstance(source, PolicySource)
    if not source.premium_share:
        return []
    if needed or source.columns.premium or source.premium_share < 1:
        return [own_premium(extract)]
    try:
        premium = own_premium(extract)
    except InputError:
        premium = pl.repeat(None, cover.height, dtype=pl.Float64, eager=True).alias("premium")
    is_cover = days_covered().is_not_null()  # a row of units or totals is set aside anyway
    unusable = int(
        cover.with_columns(premium).select((pl.any_horizontal(UNUSABLE.values()) & is_cover).sum()).item()
    )
    if unusable:
        extract.notes.append(
            f"{unusable:,} policy rows have no usable premium, so no loss ratios are given. To set those rows "
            'aside and have loss ratios on the rest, add premium = "premium" under [policies.columns].'
        )
    return [] if unusable else [premium]


def set_aside_unusable_premium(validator: RowValidator) -> None:
    if "premium" in validator.rows:
        for reason, broken in UNUSABLE.items():
            validator.set_aside(reason, broken)


def with_premium_totals(
    account: Reconciliation, read: pl.Series | None, used: pl.DataFrame
) -> Reconciliation:
    """Of written premium: all that was ``read``, and that on the rows ``used``."""
    if read is None:
        return account
    aside = read.clone().scatter(used["index"], None)
    return replace(
        account, premium={"read": total(read), "used": total(used["premium"]), "set_aside": total(aside)}
    )
