"""Makes a cover of each member's year, priced by one rate on payroll from the accidents of 2011-2013."""

import sys
from datetime import date
from pathlib import Path

import polars as pl

TRAINED_THROUGH = date(2013, 12, 31)
payroll, claims = (pl.read_parquet(path) for path in sys.argv[1:3])
folder = Path(sys.argv[3]) if len(sys.argv) > 3 else Path(__file__).parent

members = (
    payroll.drop_nulls("member")
    .group_by("member", "program_year")
    .agg(
        pl.sum("payroll"),
        drivers_share=pl.col("payroll").filter(pl.col("department") == "Drivers").sum() / pl.sum("payroll"),
    )
    .filter(pl.col("payroll") > 0)
    .sort("program_year", "member")
)
seen = claims.filter(valuation_date=TRAINED_THROUGH)
rate = seen.height / members.filter(pl.col("program_year") <= TRAINED_THROUGH.year)["payroll"].sum()
members.select(
    "member",
    "payroll",
    "drivers_share",
    start_date=pl.date("program_year", 1, 1),
    end_date=pl.date("program_year", 12, 31),
    pred_frequency=rate * pl.col("payroll"),
    pred_severity=seen["incurred"].mean(),
).write_parquet(folder / "members.parquet")
claims.write_parquet(folder / "claims.parquet")
