"""Frequency, severity and cost as actual against expected at equal development age."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from insurance_monitor.arrays import Flags, Floats, Ints
from insurance_monitor.checks.drift.grid import divide, tally
from insurance_monitor.checks.drift.history import History
from insurance_monitor.checks.drift.pattern import Pattern, development_pattern
from insurance_monitor.checks.drift.series import AMOUNTS, COUNTS, Series

Measured = Literal["frequency", "severity", "cost"]
MOSTLY_CLOSED = 0.05


@dataclass(frozen=True)
class Movements:
    """Additions to claims' values, each at an age in periods."""

    claim: Ints
    age: Ints
    amount: Floats

    def only(self, claims: Flags) -> Self:
        kept = np.flatnonzero(claims[self.claim])
        return replace(self, claim=self.claim[kept], age=self.age[kept], amount=self.amount[kept])

    def per_claim(self, claims: int) -> Floats:
        return np.bincount(self.claim, self.amount, minlength=claims).astype(np.float64, copy=False)


@dataclass(frozen=True)
class Measure:
    """Claims' values against what the model expects: of each cover ``daily``, or of each claim ``promised``.

    Attributes:
        load: The ratio of whole to capped amounts, known to within ``load_error``.
        known_from: The first calendar period whose values are known.
    """

    kind: Measured
    history: History
    values: Movements
    daily: Floats | None = None
    promised: Movements | None = None
    power: float = COUNTS
    load: float = 1.0
    load_error: float = 0.0
    known_from: int = 0

    def only(self, covers: Flags) -> Self:
        """The same measure on some of the book's covers."""
        claims = covers[self.history.claims.cover]
        return replace(
            self,
            values=self.values.only(claims),
            daily=None if self.daily is None else self.daily * covers[self.history.covers.row],
            promised=self.promised and self.promised.only(claims),
        )

    def repriced(self, factors: Floats) -> Self:
        """The same measure with each cover's prediction multiplied."""
        if promised := self.promised:
            amount = promised.amount * factors[self.history.claims.cover[promised.claim]]
            return replace(self, promised=replace(promised, amount=amount))
        return replace(self, daily=np.asarray(self.daily) * factors[self.history.covers.row])

    @cached_property
    def latest(self) -> Floats:
        """Each claim's value now."""
        return self.values.per_claim(len(self.history.claims.row))

    @cached_property
    def latest_promised(self) -> Floats:
        return self.promised.per_claim(len(self.latest)) if self.promised else np.zeros_like(self.latest)

    def triangle(self, movements: Movements) -> Floats:
        size = self.history.grid.size
        period = self.history.claims.period[movements.claim]
        return tally(period, movements.age, movements.amount, (size, size)).cumsum(axis=1)

    @cached_property
    def pattern(self) -> Pattern:
        promised = self.triangle(self.promised) if self.promised else None
        return development_pattern(self.triangle(self.values), promised, self.known_from)

    @cached_property
    def developed(self) -> tuple[int, Flags, Movements, Movements | None]:
        """An age of up to two years, the claims seen at every age to it, and their movements."""
        grid, period = self.history.grid, self.history.claims.period
        age = min(2 * grid.per_year, grid.size // 2)
        claims = (period >= self.known_from) & (period < grid.size - age)
        return age, claims, self.values.only(claims), self.promised and self.promised.only(claims)

    @cached_property
    def base(self) -> Floats:
        """What the model expects of each period at ultimate."""
        if self.daily is not None:
            return self.history.earned(self.daily)[0]
        return self._by_period(self.latest_promised)

    @cached_property
    def volume(self) -> Floats:
        """In proportion to the number of claims that each period should have by now."""
        return self.base if self.daily is None else self.base * self.reported

    @cached_property
    def reported(self) -> Floats:
        """The share of each period's claims that has been reported."""
        if self.kind == "frequency":
            return self.pattern.share
        return development_pattern(self.triangle(_reports(self.history)), None, 0).share

    @cached_property
    def squares(self) -> Floats:
        """Each claim's part in the variance of the total. Claims on one cover may come in clusters."""
        claims, latest = self.history.claims, self.latest
        share = self.pattern.share
        level = float(divide(latest.sum(), (self.base * share).sum()))
        if self.daily is None:
            error = latest - level * share[claims.period] * self.latest_promised
            return error * np.bincount(claims.cluster, error)[claims.cluster]
        covers, rate = self.history.experience.covers, self.history.predicted(self.kind)
        expected = level * covers["exposure"].to_numpy()[claims.cover] * np.asarray(rate)[claims.cover]
        return latest * (np.bincount(claims.cluster, latest)[claims.cluster] - expected)

    def heap_variance(self, expected: Floats, group: Ints | None = None) -> Floats:
        """The relative variance that heaps of claims give to their own cells of a (groups, periods) table."""
        heaped = self.history.claims.heaped
        row = np.zeros_like(heaped) if group is None else group[heaped]
        period, (groups, size) = self.history.claims.period[heaped], expected.shape
        return divide(tally(row, period, self.squares[heaped], (groups, size)), expected**2)

    @cached_property
    def dispersion(self) -> float:
        """A period's relative variance times its ``volume``."""
        floor = np.square(self.latest).sum() * (1 if self.daily is not None else 0.01)
        total = self.latest.sum()
        if total <= 0:
            return 1.0 if self.kind == "frequency" else 1e6 * float(self.volume.sum())
        return float(max(self.squares.sum(), floor) * self.volume.sum() / total**2)

    @cached_property
    def series(self) -> Series:
        history = self.history
        expected = self.base * self.pattern.share / self.load
        if self.kind != "frequency" and not (history.has_valuation_history or history.experience.final):
            expected = expected * (unsettled_share(history) <= MOSTLY_CLOSED)
        if self.power == AMOUNTS and np.count_nonzero(self.latest) < 30:
            expected = expected * 0
        shared = (*self.pattern.errors, np.full(len(expected), self.load_error))
        actual = self._by_period(self.latest)
        usual = expected * divide(actual[expected > 0].sum(), expected.sum())
        variance = np.maximum(divide(self.dispersion, self.volume), self.heap_variance(usual[None])[0])
        return Series(actual, expected, variance, history.grid.per_year, self.power, shared)

    def _by_period(self, values: Floats) -> Floats:
        return np.bincount(self.history.claims.period, values, self.history.grid.size).astype(np.float64)


def measures(history: History) -> dict[Measured, Measure]:
    """Those that the book's model and claims allow."""
    found: dict[Measured, Measure] = {}
    covers = history.covers
    if (frequency := history.predicted("frequency")) is not None:
        daily = covers.daily * frequency[covers.row]
        found["frequency"] = Measure("frequency", history, _reports(history), daily)
    if not history.experience.has_amounts:
        return found
    money = _capped_amounts(history)
    if (severity := history.predicted("severity")) is not None:
        promised = _on_first_valuation(history, severity[history.claims.cover])
        found["severity"] = replace(money, kind="severity", promised=promised)
    if (cost := history.predicted("cost")) is not None:
        found["cost"] = replace(money, daily=covers.daily * cost[covers.row])
    return found


def typical_size(severity: Measure) -> Measure:
    """√(amount / predicted): it moves with every claim's size, but large claims cannot drown it."""
    history = severity.history
    valuations = history.valuations
    relative = divide(valuations.incurred, severity.latest_promised[valuations.claim])
    values = _movements(history, np.sqrt(np.clip(relative, 0, 50 * _median_positive(relative))))
    each = _on_first_valuation(history, np.ones(len(severity.latest)))
    return Measure("severity", history, values, promised=each, known_from=severity.known_from)


def unsettled_share(history: History) -> Floats:
    """The share of each period's reported claims that is still open."""
    valuations, period, size = history.valuations, history.claims.period, history.grid.size
    closed = period[valuations.claim[valuations.last & ~valuations.open]]
    return 1 - divide(np.bincount(closed, minlength=size), np.bincount(period, minlength=size))


def _median_positive(values: Floats) -> float:
    sample = values[:: len(values) // 10_000 + 1]
    return float(np.median(sample[sample > 0])) if (sample > 0).any() else 0.0


def _reports(history: History) -> Movements:
    count = len(history.claims.row)
    return Movements(np.arange(count), history.claims.report_age, np.ones(count))


def _movements(history: History, values: Floats) -> Movements:
    valuations = history.valuations
    amount = np.where(valuations.first, values, np.diff(values, prepend=0))
    age = np.maximum(valuations.period - history.claims.period[valuations.claim], 0)
    return Movements(valuations.claim, age, amount)


def _on_first_valuation(history: History, amount: Floats) -> Movements:
    valuations = history.valuations
    claim = valuations.claim[valuations.first]
    age = np.maximum(valuations.period[valuations.first] - history.claims.period[claim], 0)
    return Movements(claim, age, amount[claim])


def _capped_amounts(history: History) -> Measure:
    """The largest √n / 2 claims are capped, and their excess is spread over all periods as a load."""
    valuations = history.valuations
    whole = valuations.incurred[valuations.last]
    sizes = np.abs(whole[whole != 0])
    below = len(sizes) - 1 - int(np.sqrt(len(sizes)) / 2)
    cap = np.partition(sizes, below)[below] if len(sizes) else 0.0
    excess = whole - np.clip(whole, -cap, cap)
    load = max(float(divide(whole.sum(), (whole - excess).sum(), 1.0)), 0.5)
    error = float(divide(np.sqrt(np.square(excess).sum()), whole.sum()))
    start = history.experience.history_start
    known = max(history.grid.first_from(start) - 1, 0) if start and history.has_valuation_history else 0
    values = _movements(history, np.clip(valuations.incurred, -cap, cap))
    return Measure("cost", history, values, power=AMOUNTS, load=load, load_error=error, known_from=known)
