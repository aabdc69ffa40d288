"""Calibration targets at ultimate, by completion, plain scaling or mature years."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl

from insurance_monitor.arrays import divide
from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.development.book import BookDevelopment
from insurance_monitor.development.completion import Basis, Completed, complete, reported_claims
from insurance_monitor.development.donors import ClaimHistory
from insurance_monitor.development.projection import Projection
from insurance_monitor.errors import InputError
from insurance_monitor.experience import Experience, Targets
from insurance_monitor.periods import months_until

# A judgement: a year is mature, and its outcome no longer provisional, with less than this share still to come.
IMMATERIAL = 0.02
NEAR_UNITS = 50  # a judgement: units this close in the order of expected claims are alike
CLAIMS_WANTED, MOST_DRAWS = 40_000, 8  # size caps on the pooled draws


@dataclass(frozen=True)
class TargetBasis:
    """How targets were made. ``open_years`` gives what each year that is still developing rests on."""

    asked: str
    method: str
    years: list[int]
    open_years: dict[int, Basis]


def develop_targets(
    experience: Experience,
    development: BookDevelopment,
    settings: DevelopmentSettings,
    years: Iterable[int],
    *,
    trend_to: date | None,
    seed: int = 0,
) -> tuple[Targets, TargetBasis]:
    """The outcome at ultimate of every unit in ``years``, and how it was made.

    With ``trend_to``, for calibrating, claims are trended to that date, and the ``mature`` method
    swaps ``years`` for the latest mature ones. Without it, for judging, both stay as they are, and
    the ultimates give the pricing model no weight.
    """
    years = list(years)
    if not years or not set(years) <= set(development.years):
        span = f"{development.years[0]} to {development.years[-1]}"
        raise InputError(f"Targets were asked for accident years {years}. Choose years from {span}.")
    method: str = settings.targets
    development = development if trend_to else development.as_evidence()
    if method == "mature":
        mature = _mature_years(development, max(years))[-len(years) :] if trend_to else []
        years, method = (mature, "mature") if mature else (years, "completion")

    rows = [year - development.years[0] for year in years]
    history, units = ClaimHistory(experience, development), [experience.units([year]) for year in years]
    settled = [_is_settled(development, row) for row in rows]
    claims = max(development.counts.ultimates[rows].sum(), 1)
    random = method == "completion" and not all(settled)
    draws = int(np.clip(np.ceil(CLAIMS_WANTED / claims), 2, MOST_DRAWS)) if random else 1
    parts = []
    for year, year_units, exact in zip(years, units, settled, strict=True):
        rng = np.random.default_rng([seed, year])
        if method == "completion" and not exact:
            part = complete(history, year_units, year, draws, rng)
        else:
            part = _as_reported(history, year_units, year, draws, scaled=method == "factor")
        if trend_to:
            middle = min(months_until(development.as_of, year), 12) / 2
            ahead = (months_until(trend_to, year) - middle) / 12
            part = _in_number(part, history, year_units, (1 + development.frequency_trend.rate) ** ahead, rng)
            part = _in_size(part, history, (1 + development.trend.rate) ** ahead)
        parts.append(part)

    targets = Targets(
        pl.concat(units),
        _claims_frame(parts, units),
        draws,
        amount_error=_relative_error(development.amounts, rows),
        count_error=_relative_error(development.counts, rows),
        provisional=any(_left_to_develop(development, row) > IMMATERIAL for row in rows),
    )
    open_years = {
        year: part.basis
        for year, row, part in zip(years, rows, parts, strict=True)
        if _left_to_develop(development, row) > IMMATERIAL
    }
    return targets, TargetBasis(settings.targets if trend_to else method, method, years, open_years)


def _left_to_develop(development: BookDevelopment, row: int) -> float:
    """What is estimated, or could still move, as a share of the year's ultimate."""
    return max(
        float(
            divide(
                max(abs(each.ultimates[row] - each.reported[row]), each.errors[row]), abs(each.ultimates[row])
            )
        )
        for each in (development.counts, development.leading)
    )


def _is_settled(development: BookDevelopment, row: int) -> bool:
    return all(
        each.ultimates[row] == each.reported[row] for each in (development.counts, development.leading)
    )


def _mature_years(development: BookDevelopment, latest: int) -> list[int]:
    return [
        year
        for row, year in enumerate(development.years)
        if year <= latest
        and development.counts.reported[row]
        and _left_to_develop(development, row) <= IMMATERIAL
    ]


def _as_reported(
    history: ClaimHistory, units: pl.DataFrame, year: int, draws: int, scaled: bool
) -> Completed:
    claims, unit = reported_claims(history, units, year)
    amounts, row, amount = history.development.amounts, year - history.development.years[0], None
    if amounts:
        factor = divide(amounts.ultimates, amounts.reported, 1.0)[row] if scaled else 1.0
        amount = np.tile(history.experience.latest["incurred"].to_numpy()[claims] * factor, draws)
    return Completed(np.repeat(np.arange(draws), len(claims)), np.tile(unit, draws), amount)


def _in_number(
    part: Completed, history: ClaimHistory, units: pl.DataFrame, growth: float, rng: np.random.Generator
) -> Completed:
    """Claims are dropped at random, or copied onto units of like risk: thinning and adding keep counts Poisson."""
    claims, change = len(part.unit), round(len(part.unit) * (growth - 1))
    if not change:
        return part
    rows = np.append(np.arange(claims), rng.integers(0, claims, max(change, 0)))
    rows = np.sort(rng.permutation(claims)[-change:]) if change < 0 else rows
    unit, cover = part.unit[rows], units["cover"].to_numpy()
    risk = pl.Series(history.experience.claim_rate[cover]) * units["exposure"]
    by_risk = risk.arg_sort().to_numpy().astype(np.intp)
    place = np.empty_like(by_risk)
    place[by_risk] = np.arange(len(by_risk))
    near = place[unit[claims:]] + rng.integers(-NEAR_UNITS, NEAR_UNITS + 1, max(change, 0))
    unit[claims:] = by_risk[near.clip(0, len(cover) - 1)]
    amount = None if part.amount is None else part.amount[rows]
    if amount is not None:
        scale = history.severity(cover[unit]) / history.severity(cover[part.unit[rows]])
        amount = np.where(
            np.isin(amount, history.fixed_amounts), amount, np.minimum(amount * scale, history.limit)
        )
    return replace(part, draw=part.draw[rows], unit=unit, amount=amount)


def _in_size(part: Completed, history: ClaimHistory, growth: float) -> Completed:
    if part.amount is None:
        return part
    # A limit or fixed benefit does not fall with prices, and a bound just under it would miss all its claims.
    fixed = growth < 1 and np.isin(part.amount, history.fixed_amounts)
    return replace(part, amount=np.where(fixed, part.amount, part.amount * growth))


def _claims_frame(parts: list[Completed], units: list[pl.DataFrame]) -> pl.DataFrame:
    offsets = np.cumsum([0, *(each.height for each in units[:-1])])
    frames = []
    for part, offset in zip(parts, offsets, strict=True):
        frame = pl.DataFrame({"draw": part.draw, "unit": part.unit + offset}).cast(pl.UInt32)
        frames.append(frame if part.amount is None else frame.with_columns(amount=part.amount))
    return pl.concat(frames)


def _relative_error(projection: Projection | None, rows: list[int]) -> float:
    """Years share their factors, so their errors are added rather than taken as independent."""
    if projection is None:
        return 0.0
    return float(divide(projection.errors[rows].sum(), np.abs(projection.ultimates[rows]).sum()))
