"""Public data sets as books with every candidate column a feature, and the outcomes among them."""

from datetime import date

import numpy as np
import polars as pl

from insurance_monitor.experience import Experience
from rigs.shared_data import DATA


def _book(policies, claims, keys, amount, ignored):
    policies = policies.sort("Year", maintain_order=True)
    year = pl.col("Year")
    covers = policies.select(
        start_date=pl.date(year, 1, 1), end_date=pl.date(year, 12, 31), exposure=1.0, frequency=0.1
    )
    claims = claims.join(policies.select(keys).with_row_index("cover"), on=keys, maintain_order="left")
    dated = claims.select("cover", accident_date=pl.date(year, 1, 1), report_date=pl.date(year, 1, 1))
    positions = claims.select(valuation_date=dated["report_date"], open=False, incurred=amount)
    features = pl.DataFrame(
        column.cast(pl.Float32 if column.dtype.is_numeric() else pl.Enum(column.drop_nulls().unique().sort()))
        for column in policies.drop(ignored)
    )
    return Experience(
        covers["end_date"][-1],
        covers,
        features,
        dated,
        positions.with_row_index("claim"),
        dated=False,
        final=True,
    )


def lgpif():
    policies, claims = (
        pl.read_csv(DATA / "lgpif" / name, infer_schema_length=None)
        for name in ("PropertyFundInsample.csv", "CLAIMLEVEL.csv")
    )
    last_year = policies.select("PolicyNum", pl.col("Year") + 1, last_count="Freq", last_cost="y")
    policies = policies.join(last_year, on=["PolicyNum", "Year"], how="left", maintain_order="left")
    return _book(policies, claims, ["PolicyNum", "Year"], "Claim", []), {"Freq", "y", "lny", "yAvg"}


def pg16():
    policies, claims = (
        pl.read_parquet(DATA / "pg16" / f"pg16train{name}.parquet") for name in ("pol", "claim")
    )
    keys = ["PolicyID", "LicNb", "Year", "BeginDate", "EndDate"]
    return _book(policies, claims, keys, "ClaimCharge", ["BeginDate", "EndDate"]), {"ClaimNb"}


def fremtpl2():
    """It has one period and no year; its counts are more complete than its amounts."""
    policies = pl.read_parquet(DATA / "fremtpl2" / "freMTPL2freq.parquet").with_columns(Year=2012)
    claims = policies.select("IDpol", "Year")[
        np.repeat(np.arange(policies.height), policies["ClaimNb"].cast(int))
    ]
    return _book(policies, claims, ["IDpol", "Year"], 1.0, ["IDpol"]), {"ClaimNb"}


def year_before_the_last(book):
    return date(book.as_of.year - 1, 12, 31)
