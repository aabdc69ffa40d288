"""Claim histories made by others, as books whose model is level and right on average."""

from dataclasses import dataclass
from datetime import date
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

from insurance_monitor.experience import Experience
from rigs.shared_data import DATA, need_data

COVERS_A_YEAR = 2_000


@dataclass(frozen=True)
class History:
    """``years`` are the accident years whose outcome is known and which have two years before them."""

    book: Experience
    years: range
    stationary: bool

    def outcome(self, year: int) -> float:
        return self.book.latest.filter(pl.col("accident_date").dt.year() == year)["incurred"].sum()


def outside_histories() -> dict[str, History]:
    need_data("claim_histories")
    workers, simple, complex_ = (
        pl.read_parquet(DATA / "claim_histories" / f"{name}.parquet")
        for name in ("workers_comp", "splice1", "splice5")
    )
    paid_only = pl.col("paid").alias("incurred")
    return {
        "Workers' compensation": _history(workers, range(2013, 2018)),
        "SPLICE 1": _history(simple, range(2002, 2010), stationary=True),
        "SPLICE 5": _history(complex_, range(2002, 2010)),
        "Workers' compensation, paid only": _history(workers.with_columns(paid_only), range(2013, 2017)),
        "SPLICE 1, paid only": _history(simple.with_columns(paid_only), range(2004, 2010), stationary=True),
        "SPLICE 5, paid only": _history(complex_.with_columns(paid_only), range(2004, 2010)),
        "Prism home": _history(_prism("Home"), range(2010, 2014), stationary=True),
        "Prism auto": _history(_prism("Auto"), range(2010, 2015)),
    }


def _prism(line: str) -> pl.DataFrame:
    """Each claim is open at nil until its one payment."""
    path = Path(find_spec("chainladder").origin).parent / "utils" / "data" / "prism.csv"
    claims = (
        pl.read_csv(path)
        .filter(Line=line)
        .select(
            claim_id="ClaimNo",
            accident_date=pl.col("AccidentDate").str.to_date(),
            report_date=pl.col("ReportDate").str.to_date("%m/%d/%Y"),
            settled=pl.col("PaymentDate").str.to_date(),
            paid="Paid",
        )
    )
    opened = claims.with_columns(valuation_date="report_date", paid=0.0, status=pl.lit("open"))
    closed = claims.with_columns(valuation_date="settled", status=pl.lit("closed"))
    rows = pl.concat([opened, closed]).unique(
        ["claim_id", "valuation_date"], keep="last", maintain_order=True
    )
    return rows.with_columns(incurred="paid")


def _history(rows: pl.DataFrame, years: range, *, stationary: bool = False) -> History:
    rows = rows.sort("claim_id", "valuation_date").with_columns(claim=pl.col("claim_id").rle_id())
    claims = rows.group_by("claim", maintain_order=True).agg(
        pl.last("accident_date", "incurred"),
        report_date=pl.first("valuation_date"),
        notified_date=pl.last("report_date"),
    )
    year = claims["accident_date"].dt.year()
    written = np.repeat(np.arange(year.min(), year.max() + 1), COVERS_A_YEAR)
    known = claims.filter(year <= years[-1])
    covers = pl.DataFrame({"year": written}).select(
        start_date=pl.date("year", 1, 1),
        end_date=pl.date("year", 12, 31),
        exposure=1.0,
        frequency=known.height / (written <= years[-1]).sum(),
        severity=known["incurred"].mean(),
    )
    cover = (year - year.min()).to_numpy() * COVERS_A_YEAR + np.arange(claims.height) % COVERS_A_YEAR
    book = Experience(
        date(2100, 1, 1),
        covers.with_columns(cost=pl.col("frequency") * pl.col("severity")),
        pl.DataFrame({"group": np.arange(covers.height, dtype=np.float32) % 3}),
        claims.select(
            "accident_date", "report_date", "notified_date", cover=pl.Series(cover, dtype=pl.UInt32)
        ),
        rows.select("claim", "valuation_date", "incurred", "paid", open=pl.col("status") == "open"),
    )
    return History(book, years, stationary)
