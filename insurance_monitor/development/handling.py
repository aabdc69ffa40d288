"""Diagnose changes in claims handling, and restate any measure of the book as if there had been none."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from insurance_monitor.arrays import Floats, divide
from insurance_monitor.development.aggregation import Aggregator, Movements
from insurance_monitor.development.changes import Check, HandlingTest
from insurance_monitor.development.reporting import Delays, Speed, reporting_test
from insurance_monitor.development.reserving import Adequacy, Reserves
from insurance_monitor.development.settlement import Closures, still_open
from insurance_monitor.periods import months_before


@dataclass(frozen=True)
class Handling:
    """The ``tests`` that the data allowed, and the ``bases`` to which reserves have moved."""

    tests: dict[Check, HandlingTest] = field(default_factory=dict)
    bases: list[Adequacy] = field(default_factory=list)

    @property
    def changes(self) -> list[HandlingTest]:
        return [test for test in self.tests.values() if test.significant]


class Restatement:
    """Reserves are restated first, then the speeds of settlement and of reporting are taken out."""

    def __init__(self, book: Aggregator, *, restate: bool = True) -> None:
        self.book, experience = book, book.experience
        reporting, speed = reporting_test(Delays.of(book))
        reserving = settlement = None
        bases: list[Adequacy] = []
        self._valued = experience.has_amounts and not experience.final and bool(book.revised.any())
        if experience.has_amounts:
            self.incurred = self.restated = experience.positions["incurred"].fill_null(0.0).to_numpy()
        if self._valued:
            reserves = Reserves(book)
            (reserving, bases), settlement = reserves.test(), self._closures.test
            # A new speed changes how often claims are revised, which would pass for a revaluation.
            steady = not (
                settlement
                and settlement.significant
                and settlement.since > months_before(experience.as_of, 24)
            )
            if steady and (revalued := reserves.revaluation(bases)):
                reserving, bases = revalued[0], [*bases, revalued[1]]
            if bases and restate:
                self.restated = reserves.restated(bases)
        tests = {test.check: test for test in (reporting, reserving, settlement) if test}
        self.handling = Handling(tests, bases if restate else [])
        self._speed: Speed | None = speed if restate else None
        self._new_pace = bool(restate and settlement and settlement.significant)

    def counts(self) -> Movements:
        counts = self.book.counts()
        if not self._speed:
            return counts
        new, old = self._speed.by_valuation(self.book)
        return counts.without(_ratio(new, old))

    def closed(self) -> Movements | None:
        """The number of claims that have settled, where the book shows it."""
        if not self._valued:
            return None
        return self.amounts(np.where(still_open(self.book.experience.positions), 0.0, 1.0))

    def of_incurred(self, measure: Callable[[Floats], Floats]) -> Movements:
        """For a ``measure`` that is a function of each position's incurred."""
        restated = self.amounts(measure(self.restated))
        if self.restated is self.incurred:
            return restated
        reported = self.book.amounts(measure(self.incurred)).reported
        return replace(
            restated, reported=reported, effect=restated.effect * _ratio(reported, restated.reported)
        )

    def amounts(self, values: Floats) -> Movements:
        """For values that case reserves play no part in."""
        movements = self.of_claims(values)
        return movements.without(self._closures.effect(values)) if self._new_pace else movements

    def of_claims(self, values: Floats) -> Movements:
        """For values that settlement plays no part in either."""
        movements = self.book.amounts(values)
        return movements.without(self._reporting_effect(values, self._speed)) if self._speed else movements

    @cached_property
    def _closures(self) -> Closures:
        return Closures(self.book)

    def _reporting_effect(self, values: Floats, speed: Speed) -> Floats:
        """Claims that come later are fewer by now, and have had less time to grow. The first in are often small."""
        book, size = self.book, self.book.calendar.size
        latest, delay = book.experience.at_latest(values), self._closures.cohort - book.accident_month
        older = book.accident_month < max(size - 24, size // 2)
        counted, valued = (
            np.append(0, np.bincount(delay[older], each, size).cumsum())
            for each in (None, np.abs(latest[older]))
        )
        age = np.arange(size) - np.arange(size)[:, None]
        growth = self._closures.growth(values) if self._valued else np.ones(1)
        grown = growth.take(age // book.positions.step, mode="clip") * (age >= 0)
        new, old = (
            np.einsum(
                "mr,rt->mt", np.diff(np.interp(shares * counted[-1], counted, valued), prepend=0), grown
            )
            for shares in speed.by_valuation(book)
        )
        return _ratio(new, old)


def _ratio(actual: Floats, restated: Floats) -> Floats:
    return np.where((actual > 0) & (restated > 0), divide(actual, restated), 1.0)
