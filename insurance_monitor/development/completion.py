"""Spread one accident year's ultimate over its claims as it would really emerge."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from insurance_monitor.arrays import Flags, Floats, Ints
from insurance_monitor.development.calendar import Calendar
from insurance_monitor.development.donors import ClaimHistory, borrow_movements

Basis = Literal["donors", "young donors", "scaled"]
# A judgement: balancing moves open and late claims by at most this factor; the rest is spread over every claim.
LARGEST_BALANCE = 3.0
# A size cap: what a policy limit cuts off goes to claims still under it, some of which then reach it too.
LIMIT_PASSES = 6


@dataclass(frozen=True)
class Completed:
    """Every claim of every draw. ``unit`` counts within the year; ``basis`` is what amounts rest on."""

    draw: Ints
    unit: Ints
    amount: Floats | None
    basis: Basis = "donors"


def reported_claims(history: ClaimHistory, units: pl.DataFrame, year: int) -> tuple[Ints, Ints]:
    """The year's claims that fall on its units, and the unit of each."""
    claims, covers = np.flatnonzero(history.year == year), units["cover"].to_numpy()
    unit = np.searchsorted(covers, history.cover[claims])
    placed = np.append(covers, -1)[unit] == history.cover[claims]
    return claims[placed], unit[placed]


def complete(
    history: ClaimHistory, units: pl.DataFrame, year: int, draws: int, rng: np.random.Generator
) -> Completed:
    """Move reported claims as their donors moved, add the unreported, and balance to the ultimate."""
    development = history.development
    claims, unit = reported_claims(history, units, year)
    late_draw, late_unit = _place_unreported(history, units, year, draws, rng)
    draw = np.append(np.repeat(np.arange(draws), len(claims)), late_draw)
    unit = np.append(np.tile(unit, draws), late_unit)
    if development.amounts is None:
        return Completed(draw, unit, None)

    own, donors = history.cohort(claims), history.donors(year)
    basis: Basis = "donors" if donors.developed else "young donors"
    sizes = np.tile(own.size, (draws, 1))
    if donors.then is None and not history.experience.final:
        basis = "scaled"
    elif donors.then is not None and len(claims):
        sizes = borrow_movements(own, donors.then, donors.outcomes, donors.fixed, draws, rng)
    late_sizes = next(each for each in (donors.late, own.size, np.ones(1)) if len(each))
    chosen = _spread_sample(late_sizes, len(late_unit), rng)
    late = late_sizes[chosen] * history.severity(units["cover"].to_numpy()[late_unit])
    if len(donors.late):
        late = np.where(np.isnan(donors.late_fixed[chosen]), late, donors.late_fixed[chosen])
    # Rounding gives fixed amounts back exactly, after their division by severity.
    amount = np.append(sizes * own.severity, late).round(8)

    # With no donors for them, the open claims alone are what is still wrong.
    late_is_sound = basis == "scaled" and donors.developed and own.open.any()
    movable = np.append(np.tile(own.open, draws), np.full(len(late), not late_is_sound))
    total = draws * development.amounts.ultimates[year - development.years[0]]
    final, limit = history.experience.final, history.limit
    if basis != "scaled":
        movable &= ~np.isin(amount, history.fixed_amounts)
    for _ in range(LIMIT_PASSES if limit < np.inf else 1):
        amount = _balance(np.minimum(amount, limit), movable & (amount < limit), total, final)
    return Completed(draw, unit, np.minimum(amount, limit), basis)


def _place_unreported(
    history: ClaimHistory, units: pl.DataFrame, year: int, draws: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Draws and units for the unreported claims, in proportion to frequency × exposure × unreported share."""
    experience, counts = history.experience, history.development.counts
    row = year - history.development.years[0]
    number = round(draws * (counts.ultimates[row] - counts.reported[row]))
    if number <= 0 or units.is_empty():
        return np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64)
    calendar, covers = Calendar(experience), units["cover"].to_numpy()
    unreported = np.maximum(1 - history.development.months.emergence["frequency"].shares, 1e-6)
    unreported *= history.development.season * (np.arange(calendar.size) // 12 == row)
    cumulative = np.cumsum(experience.claim_rate[covers] * calendar.weighted_exposure(unreported, covers))
    unit = np.searchsorted(cumulative, np.sort(rng.random(number)) * cumulative[-1])
    return rng.permutation(number) % draws, unit


def _spread_sample(values: Floats, size: int, rng: np.random.Generator) -> Ints:
    """The places of evenly spaced order statistics, shuffled: a resample that adds no noise of its own."""
    ranks = (rng.permutation(size) + rng.random()) / max(size, 1) * len(values)
    return np.argsort(values, kind="stable")[ranks.astype(np.int64)]


def _balance(amount: Floats, movable: Flags, total: float, final: bool) -> Floats:
    """Scale the positive ``movable`` amounts so that all sum to ``total``. Final amounts never move."""
    for part, limit in ((movable, LARGEST_BALANCE), (movable if final else True, np.inf)):
        scaled = part & (amount > 0)
        if scaled.any():
            needed = 1 + (total - amount.sum()) / amount[scaled].sum()
            amount = np.where(scaled, amount * np.clip(needed, 1 / limit, limit), amount)
            if 1 / limit <= needed <= limit:
                break
    return amount
