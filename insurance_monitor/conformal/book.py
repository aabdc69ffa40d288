"""From a book and its developed targets to the rows that each target is calibrated and judged on."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats, Ints
from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal.results import Target
from insurance_monitor.conformal.samples import Outcomes, Risks, Sample
from insurance_monitor.errors import InputError
from insurance_monitor.experience import Experience, Targets
from insurance_monitor.periods import prior_accident_year

PREDICTION: dict[Target, str] = {"cost": "cost", "severity": "severity", "count": "frequency"}
# Past this many claims, further draws change nothing that can be seen.
MAX_POOLED_CLAIMS = 60_000
EARLIER_YEARS = 3
EARLIER_FEATURES = 25


def calibration_years(experience: Experience, settings: IntervalSettings, *, after: date) -> list[int]:
    """The prior accident year, and as many before it as a thin book needs, oldest first.

    No year holds an accident on or before ``after``, because the model has seen those.
    """
    by_claims = experience.has_amounts and "severity" in experience.covers.columns
    prior = prior_accident_year(experience.as_of)
    years: list[int] = []
    points = 0
    for year in range(prior, max(after.year, prior - settings.max_years), -1):
        first, last = date(year, 1, 1), date(year, 12, 31)
        units = int(
            ((experience.covers["start_date"] <= last) & (experience.covers["end_date"] >= first)).sum()
        )
        if units:
            years.insert(0, year)
            points += (
                int(experience.claims["accident_date"].is_between(first, last).sum()) if by_claims else units
            )
        if points >= settings.min_points:
            break
    return years


def supported_targets(experience: Experience, targets: Targets) -> list[Target]:
    has_amounts = "amount" in targets.claims.columns
    predicted = [target for target, column in PREDICTION.items() if column in experience.covers.columns]
    return [target for target in predicted if has_amounts or target == "count"]


def risks_of(
    rows: pl.DataFrame, target: Target, with_frequency: bool, features: pl.DataFrame | None
) -> Risks:
    """``rows`` has ``exposure`` and the predictions, named as in :attr:`Experience.covers`."""

    def column(name: str) -> Floats:
        if name == "cost" and name not in rows.columns and "severity" in rows.columns:
            return column("frequency") * column("severity")
        if name not in rows.columns or not (rows[name].dtype.is_numeric() or rows.is_empty()):
            raise InputError(f"Intervals for {target} need a column of numbers called '{name}'.")
        return rows[name].cast(pl.Float64).to_numpy()

    if features is not None and features.width and features.height != rows.height:
        raise InputError(f"There are {rows.height:,} rows but {features.height:,} rows of features.")
    return Risks(
        column(PREDICTION[target]),
        np.ones(rows.height) if target == "severity" else column("exposure"),
        column("frequency") if with_frequency else None,
        features if features is not None and features.width else None,
    )


def risks_on_covers(
    experience: Experience, target: Target, cover: Ints, exposure: Floats, features: Sequence[str]
) -> Risks:
    with_frequency = target == "cost" and "frequency" in experience.covers.columns
    names = [PREDICTION[target]] + ["frequency"] * with_frequency
    rows = experience.covers[names][cover].with_columns(exposure=exposure)
    present = [name for name in features if name in experience.features.columns]
    return risks_of(rows, target, with_frequency, experience.features[present][cover] if present else None)


def outcomes_of(
    experience: Experience,
    targets: Targets,
    target: Target,
    features: Sequence[str],
    since: int | None = None,
) -> Outcomes:
    """One target's outcomes from accident year ``since`` on. Each row's ``policy`` is its cover."""
    kept = (
        np.ones(targets.units.height, bool)
        if since is None
        else targets.units["accident_year"].to_numpy() >= since
    )
    draws = int(np.clip(MAX_POOLED_CLAIMS * targets.draws // max(targets.claims.height, 1), 1, targets.draws))
    draw, unit = (targets.claims[name].to_numpy().astype(np.intp) for name in ("draw", "unit"))
    used = (draw < draws) & kept[unit]
    draw, unit = draw[used], unit[used]
    amount = (
        np.ones(len(unit))
        if target == "count"
        else targets.claims["amount"].cast(pl.Float64).to_numpy()[used]
    )

    rows = unit if target == "severity" else np.flatnonzero(kept)
    cover = targets.units["cover"].to_numpy()[rows].astype(np.intp)
    risks = risks_on_covers(experience, target, cover, targets.units["exposure"].to_numpy()[rows], features)
    if target == "severity":
        return Outcomes.observed(risks, amount, share=1 / draws, policy=cover)
    cells, cell = np.unique((np.cumsum(kept) - 1)[unit] * draws + draw, return_inverse=True)
    return Outcomes(risks, cells // draws, np.bincount(cell, amount).astype(np.float64), draws, policy=cover)


def earlier_claims(experience: Experience, target: Target, since: int) -> Sample | None:
    """The non-zero amounts, as reported, of the years just before a window that starts in ``since``."""
    years = [year for year in experience.accident_years if since - EARLIER_YEARS <= year < since]
    if not years:
        return None
    claims = experience.latest.select(
        "cover", amount="incurred", accident_year=pl.col("accident_date").dt.year()
    )
    units = experience.units(years).join(claims, ["cover", "accident_year"], "semi", maintain_order="left")
    claims = claims.join(units.with_row_index("unit"), ["cover", "accident_year"], maintain_order="left")
    targets = Targets(units, claims.select("unit", "amount", draw=pl.lit(0, pl.UInt32)))
    return outcomes_of(experience, targets, target, experience.features.columns[:EARLIER_FEATURES]).sample()
