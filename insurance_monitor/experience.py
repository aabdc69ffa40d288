"""A book as it stood on one date: what every statistical step is given."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from insurance_monitor.periods import DAY, Window
from insurance_monitor.terms import ANNUAL

PREDICTIONS = ("frequency", "severity", "cost")


def days_covered(first: date | None = None, last: date | pl.Expr | None = None) -> pl.Expr:
    """Days of each cover that fall between two dates, both included."""
    start, end = pl.col("start_date"), pl.col("end_date")
    days = (end if last is None else end.clip(upper_bound=last)).to_physical()
    days -= start.clip(lower_bound=first).to_physical() if first else start.to_physical()
    return (days + 1).clip(lower_bound=0)


def earned_exposure(first: date | None = None, last: date | pl.Expr | None = None) -> pl.Expr:
    """Exposure earns evenly by day."""
    return pl.col("exposure") * (days_covered(first, last) / days_covered())


def exposure_from_dates() -> pl.Expr:
    """Years of cover, counted so that an annual policy is exactly 1 in a leap year too."""
    # Four-year cycles from 1 March 1967 hold until 2099, and are far quicker than calendar arithmetic.
    holds_leap_day = (pl.col("start_date").to_physical() + 1037) % 1461 < 366
    return days_covered() / (365 + holds_leap_day.cast(pl.Int32))


@dataclass(frozen=True)
class Experience:
    """Covers and claims in a canonical order, holding nothing dated after ``as_of``.

    Attributes:
        covers: One row a period of cover, by ``start_date``; its row number is ``cover``. Has
            ``start_date``, ``end_date`` (last day, cut at ``as_of``), ``exposure`` (earned so far) and the
            model's ``frequency`` and ``cost`` per year and ``severity`` per claim. A frequency-only book
            has just ``frequency``; a book with one cost model has just ``cost``. A book with premium has
            ``premium`` per year too, so that it earns as exposure does.
        features: Row for row with ``covers``, under the user's names: Float32 or Enum, with nulls.
        claims: One row a reported claim; its row number is ``claim``. Has ``cover``, ``accident_date``
            and ``report_date``, the day the data first showed it. It may have ``notified_date``, the day
            it was really reported, which is earlier where claims are valued only at month ends.
        positions: ``claim``, ``valuation_date``, ``open`` and, where the book has them, cumulative
            ``incurred`` and ``paid``. Sorted by claim and date, one row a day at most. A position holds
            until the next. ``open`` is null where the book has no status.
        dated: False for year-only data. Accident dates then give only the year, and ``as_of`` is a
            31 December.
        history_start: Amounts before this date are unknown, not zero. It is ``as_of`` for a book with
            one valuation and None where the history is whole. Report dates are known either way.
        final: Reported amounts are already at ultimate. Unreported claims may still exist.
        left_out: Spells, in order and apart, that have neither claims nor earned exposure.
        term_months: How long its policies run, which covers that are cut at ``as_of`` cannot show.
    """

    as_of: date
    covers: pl.DataFrame
    features: pl.DataFrame
    claims: pl.DataFrame
    positions: pl.DataFrame
    dated: bool = True
    history_start: date | None = None
    final: bool = False
    left_out: tuple[Window, ...] = ()
    term_months: int = ANNUAL

    @property
    def has_amounts(self) -> bool:
        return "incurred" in self.positions.columns

    @property
    def accident_years(self) -> range:
        """Every year from the first cover to ``as_of``; the last may be incomplete."""
        return range(self.covers["start_date"][0].year, self.as_of.year + 1)

    def predicted(self, *names: str) -> NDArray[np.float64] | None:
        """The first of these predictions that the book has, for each cover."""
        given = (
            self.covers[name].cast(pl.Float64).to_numpy() for name in names if name in self.covers.columns
        )
        return next(given, None)

    @property
    def claim_rate(self) -> NDArray[np.float64]:
        """What each cover's claims are proportional to, per year. Without a model, all are alike."""
        rate = self.predicted("frequency", "cost")
        return np.ones(self.covers.height) if rate is None else rate

    @cached_property
    def latest(self) -> pl.DataFrame:
        """``claims`` with each one's latest position: nil and open if it has yet to be valued."""
        last = self.positions.filter(pl.col("claim").ne_missing(pl.col("claim").shift(-1)))
        joined = self.claims.with_row_index("claim").join(last, on="claim", how="left", maintain_order="left")
        amounts = [pl.col(name).fill_null(0.0) for name in ("incurred", "paid") if name in last.columns]
        return joined.with_columns(*amounts, open=pl.col("open") | pl.col("valuation_date").is_null())

    def at_latest(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """From a value for each position to one for each claim: its latest, or nil if it has yet to be valued."""
        latest = np.zeros(self.claims.height)
        latest[self.positions["claim"].to_numpy()] = values  # the last write wins
        return latest

    def earned(self, first: date, last: date) -> pl.DataFrame:
        """``cover`` and ``exposure`` for the covers that earned any between two dates."""
        spells = [(max(first, each.first), min(last, each.before - DAY)) for each in self.left_out]
        counted = days_covered(first, last) - sum(
            days_covered(*spell) for spell in spells if spell[0] <= spell[1]
        )
        return (
            self.covers.lazy()
            .with_row_index("cover")
            .filter(pl.col("start_date") <= last, pl.col("end_date") >= first)
            .filter(counted > 0)
            .select("cover", pl.col("exposure") * (counted / days_covered()))
            .collect()
        )

    def without(self, spells: Iterable[Window]) -> Self:
        """The book as if it had been off cover in some spells, which may overlap."""
        apart: list[Window] = []
        for each in sorted([*self.left_out, *spells], key=lambda spell: spell.first):
            if apart and each.first <= apart[-1].before:
                apart[-1] = Window(apart[-1].first, max(apart[-1].before, each.before))
            else:
                apart.append(each)
        if not apart:
            return self
        inside = pl.any_horizontal(
            pl.col("accident_date").is_between(s.first, s.before, "left") for s in apart
        )
        return replace(self.with_claims(~self.claims.select(inside).to_series()), left_out=tuple(apart))

    def units(self, years: Iterable[int]) -> pl.DataFrame:
        """``cover``, ``exposure`` and ``accident_year``: each cover's earned part of each year."""
        return pl.concat(
            self.earned(date(year, 1, 1), date(year, 12, 31)).with_columns(
                accident_year=pl.lit(year, pl.Int32)
            )
            for year in years
        )

    def rewind(self, as_of: date) -> Self:
        """The book as it stood on an earlier date. Covers keep their numbers; claims are renumbered."""
        written = int(self.covers["start_date"].search_sorted(as_of, side="right"))
        cut = earned_exposure(last=as_of), pl.col("end_date").clip(upper_bound=as_of)
        covers = self.covers.head(written)
        covers = covers.with_columns(covers.lazy().select(cut).collect(engine="streaming").rechunk())
        known = self.positions.filter(pl.col("valuation_date") <= as_of)
        earlier = replace(
            self, as_of=as_of, covers=covers, features=self.features.head(written), positions=known
        )
        return earlier.with_claims(self.claims["report_date"] <= as_of)

    def with_predictions(self, predictions: pl.DataFrame) -> Self:
        """Covers keep their numbers when a book is rewound, so ``predictions`` may run on past them."""
        return replace(self, covers=self.covers.with_columns(predictions.head(self.covers.height)))

    def split_at(self, day: date) -> tuple[Self, NDArray[np.uint32]]:
        """The same book with each cover that is on risk before and on ``day`` as two, and each one's old number."""
        covers = self.covers.with_row_index("cover")
        spans, eve = (pl.col("start_date") < day) & (pl.col("end_date") >= day), day - timedelta(1)
        cut = int(covers["start_date"].search_sorted(day, side="left"))
        later = covers.filter(spans).with_columns(earned_exposure(first=day), start_date=day)
        earlier = covers.head(cut).with_columns(
            earned_exposure(last=eve), pl.col("end_date").clip(upper_bound=eve)
        )
        whole = pl.concat([earlier, later, covers.slice(cut)])
        number = np.arange(covers.height, dtype=np.uint32)
        number[cut:] += later.height
        cover = self.claims["cover"].to_numpy()
        before, number[later["cover"].to_numpy()] = number[cover], cut + np.arange(later.height)
        claims = self.claims.with_columns(
            cover=pl.Series(np.where(self.claims["accident_date"] >= day, number[cover], before))
        )
        features = self.features[whole["cover"]] if self.features.width else self.features
        return replace(self, covers=whole.drop("cover"), features=features, claims=claims), whole[
            "cover"
        ].to_numpy()

    def with_claims(self, kept: pl.Series) -> Self:
        """The book with only some of its claims, renumbered."""
        renumbered = (kept.cum_sum().cast(pl.Int64) - 1).cast(pl.UInt32, strict=False)
        positions = self.positions.filter(kept.gather(self.positions["claim"]))
        return replace(
            self,
            claims=self.claims.filter(kept),
            positions=positions.with_columns(claim=renumbered.gather(positions["claim"])),
        )


@dataclass(frozen=True)
class Targets:
    """Outcomes at ultimate for some accident years, as one or more equally likely draws.

    The sample size for any guarantee or test is that of one draw.

    Attributes:
        units: As :meth:`Experience.units` gives them; a row's number is ``unit``.
        claims: ``draw``, ``unit`` and, where the book has amounts, the ultimate ``amount`` of every
            claim, reported or not.
        amount_error: Standard error of the total amount from development, as a share of it.
        count_error: The same for the number of claims.
        provisional: Whether a material part of the outcome is still an estimate.
    """

    units: pl.DataFrame
    claims: pl.DataFrame
    draws: int = 1
    amount_error: float = 0.0
    count_error: float = 0.0
    provisional: bool = False

    def counts(self) -> NDArray[np.float64]:
        """Claims on each unit, shaped (draws, units)."""
        return self._per_unit(None)

    def costs(self) -> NDArray[np.float64]:
        """Cost of each unit, shaped (draws, units)."""
        return self._per_unit(self.claims["amount"].to_numpy())

    def on_covers(self, kept: pl.Series) -> Self:
        """Only the units of some covers, renumbered."""
        units = kept.gather(self.units["cover"])
        renumbered = (units.cum_sum().cast(pl.Int64) - 1).cast(pl.UInt32, strict=False)
        claims = self.claims.filter(units.gather(self.claims["unit"]))
        return replace(
            self,
            units=self.units.filter(units),
            claims=claims.with_columns(unit=renumbered.gather(claims["unit"])),
        )

    def _per_unit(self, weights: NDArray[np.float64] | None) -> NDArray[np.float64]:
        size = self.units.height
        cell = self.claims["draw"].to_numpy().astype(np.int64) * size + self.claims["unit"].to_numpy()
        totals = np.bincount(cell, weights, minlength=self.draws * size)
        return totals.astype(np.float64, copy=False).reshape(self.draws, size)


def place_on_units(claims: pl.DataFrame, units: pl.DataFrame) -> pl.DataFrame:
    """The claims that fall on ``units``, by ``cover`` and ``accident_date``, with their ``unit``."""
    keys = units.select("cover", "accident_year").with_row_index("unit")
    return claims.with_columns(accident_year=pl.col("accident_date").dt.year()).join(
        keys, on=["cover", "accident_year"], maintain_order="left"
    )
