"""From a book and its developed targets to the rows that each target is calibrated and judged on."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats, Ints
from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal.results import Target
from insurance_monitor.conformal.samples import Risks, WeightedSample
from insurance_monitor.errors import InputError
from insurance_monitor.experience import Experience, Targets, place_on_units
from insurance_monitor.periods import prior_accident_year

PREDICTION: dict[Target, str] = {"cost": "cost", "severity": "severity", "count": "frequency"}
MAX_POOLED_CLAIMS, EARLIER_YEARS, EARLIER_FEATURES = 60_000, 3, 25  # size caps
ENOUGH_CLAIMS = 20_000  # size cap: a book with this many a year is not pooled with earlier years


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
        if units := experience.earned(first, last).height:
            years.insert(0, year)
            claims = int(experience.claims["accident_date"].is_between(first, last).sum())
            points += claims if by_claims else units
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


def uses_frequency(experience: Experience, target: Target) -> bool:
    return target == "cost" and "frequency" in experience.covers.columns


def risks_on_covers(
    experience: Experience, target: Target, cover: Ints, exposure: Floats, features: Sequence[str]
) -> Risks:
    with_frequency = uses_frequency(experience, target)
    names = [PREDICTION[target]] + ["frequency"] * with_frequency
    predictions = {name: experience.covers[name].to_numpy()[cover] for name in names}
    rows = pl.DataFrame(predictions | {"exposure": exposure})
    present = [name for name in experience.features.columns if name in features]
    return risks_of(rows, target, with_frequency, experience.features[present][cover] if present else None)


def outcomes_of(
    experience: Experience, targets: Targets, target: Target, features: Sequence[str], since: int = 0
) -> WeightedSample:
    """One target's outcomes from accident year ``since`` on, with the draws pooled."""
    kept = targets.units["accident_year"].to_numpy() >= since
    draws = int(np.clip(MAX_POOLED_CLAIMS * targets.draws // max(targets.claims.height, 1), 1, targets.draws))
    claims = targets.claims.filter(pl.col("draw") < draws, kept[targets.claims["unit"].to_numpy()])
    draw, unit = (claims[name].to_numpy().astype(np.intp) for name in ("draw", "unit"))
    outcome = np.ones(len(unit)) if target == "count" else claims["amount"].cast(pl.Float64).to_numpy()
    weight = np.full(len(unit), 1 / draws)
    if target == "severity":
        # A cover's claims are not independent evidence, so in each draw they share the weight of one row
        # (Lee, Barber and Willett, 2023).
        cover = targets.units["cover"].to_numpy()[unit].astype(np.intp)
        _, cell, claims_on_cover = np.unique(cover * draws + draw, return_inverse=True, return_counts=True)
        weight /= claims_on_cover[cell]
    else:
        # A unit has an entry for each draw in which it costs something, and one zero for all the others.
        cells, cell = np.unique(unit * draws + draw, return_inverse=True)
        total = np.bincount(cell, outcome)
        unit, outcome = cells[total != 0] // draws, total[total != 0]
        zero_share = kept * (1 - np.bincount(unit, minlength=len(kept)) / draws)
        zeros = np.flatnonzero(zero_share)
        weight = np.append(weight[: len(unit)], zero_share[zeros])
        unit, outcome = np.append(unit, zeros), np.append(outcome, np.zeros(len(zeros)))
    cover = targets.units["cover"].to_numpy()[unit].astype(np.intp)
    risks = risks_on_covers(experience, target, cover, targets.units["exposure"].to_numpy()[unit], features)
    return WeightedSample.of(risks, outcome, weight, cover)


def earlier_claims(experience: Experience, target: Target, since: int) -> WeightedSample | None:
    """Claimants' amounts, as reported, in the years just before a window that starts in ``since``."""
    years = [year for year in experience.accident_years if since - EARLIER_YEARS <= year < since]
    # The year before stands for the window, whose own claims may have no say in what is fitted.
    if not years or (experience.claims["accident_date"].dt.year() == since - 1).sum() >= ENOUGH_CLAIMS:
        return None
    units = experience.units(years).filter(pl.col("cover").is_in(experience.claims["cover"].implode()))
    claims = place_on_units(experience.latest, units)
    targets = Targets(units, claims.select("unit", amount="incurred", draw=0))
    return outcomes_of(experience, targets, target, experience.features.columns[:EARLIER_FEATURES])
