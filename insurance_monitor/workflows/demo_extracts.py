"""The two simulated extracts with which the manual's walk-through begins."""

from datetime import date
from pathlib import Path

import polars as pl

from insurance_monitor.errors import InputError
from insurance_monitor.simulation import Drift, Scenario, simulate

# The first calls for a rebase, and the second for a refit.
DRIFTS = Drift("segment", date(2023, 4, 1), 1.6), Drift("ranking", date(2024, 7, 1), 0.5)
SCENARIO = Scenario(policies_per_year=40_000, first_year=2019, years=7, tail="short", drifts=DRIFTS)
EXTRACTED_ON = date(2025, 12, 31)


def write_extracts(folder: Path) -> dict[Path, int]:
    """Returns each file's number of rows. Never writes over a file."""
    paths = folder / "policies.csv", folder / "claims.csv"
    for path in filter(Path.exists, paths):
        raise InputError(f"{path} is already there. Name an empty or new folder.")
    book = simulate(SCENARIO)
    policies = book.policies.with_columns(
        pl.col("mileage").cast(pl.Int32), pl.col("pred_frequency").round(5), pl.col("pred_severity").round(2)
    )
    claims = book.claims.filter(pl.col("valuation_date") <= EXTRACTED_ON)
    folder.mkdir(parents=True, exist_ok=True)
    extracts = dict(zip(paths, (policies, claims), strict=True))
    for path, rows in extracts.items():
        rows.write_csv(path)
    return {path: rows.height for path, rows in extracts.items()}
