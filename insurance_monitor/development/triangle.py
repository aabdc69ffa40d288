"""A cumulative development triangle of any shape."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from insurance_monitor.arrays import Flags, Floats, Ints
from insurance_monitor.errors import InputError


@dataclass(frozen=True)
class Triangle:
    """One row an origin period and one column an age. NaN is unknown; zero is a value.

    Attributes:
        exposure: Any measure of each origin's size, such as premium.
        starts: The month in which each origin began, where ages are months to a valuation.
        interim: Each origin's latest age and value, where some fall between ``ages``.
    """

    origins: tuple[str, ...]
    ages: tuple[float, ...]
    values: Floats
    exposure: Floats | None = None
    starts: Floats | None = None
    interim: tuple[Floats, Floats] | None = None

    def __post_init__(self) -> None:
        if self.values.shape != (len(self.origins), len(self.ages)) or not self.values.size:
            raise InputError(
                f"{len(self.origins)} origins and {len(self.ages)} ages do not fit values shaped "
                f"{self.values.shape}. Give one row an origin and one column an age, at least one of each."
            )
        if np.isinf(self.values).any():
            raise InputError("A triangle cannot hold an infinite value. Leave an unknown cell empty.")

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[float]]) -> Self:
        """From ragged rows, oldest origin first. Origins and ages are numbered from 1."""
        values = np.full((len(rows), max(map(len, rows), default=0)), np.nan)
        for cells, row in zip(values, rows, strict=True):
            cells[: len(row)] = row
        return cls(tuple(str(n + 1) for n in range(len(rows))), tuple(range(1, values.shape[1] + 1)), values)

    def on_linked_ages(self) -> Self:
        """Without the ages that older origins passed over, as when year ends are followed by a September.

        No link ratio leads on from such an age, so as a column it would stop all development.
        """
        known, kept, passed_over = ~np.isnan(self.values), [len(self.ages) - 1], False
        for column in reversed(range(kept[0])):
            linked = known[known[:, kept[0]], : column + 1].sum(axis=0)
            passed_over |= bool(linked.any() and not linked[-1])
            if linked[-1] or not passed_over:
                kept.insert(0, column)
        if not passed_over:
            return self
        ages, interim = tuple(self.ages[column] for column in kept), (self.latest_age, self.latest)
        return replace(self, ages=ages, values=self.values[:, kept], interim=interim)

    @cached_property
    def latest_column(self) -> Ints:
        return np.where(np.isnan(self.values), 0, np.arange(len(self.ages))).max(axis=1)

    @property
    def latest(self) -> Floats:
        return self.interim[1] if self.interim else self.values[range(len(self.origins)), self.latest_column]

    @property
    def latest_age(self) -> Floats:
        return self.interim[0] if self.interim else np.array(self.ages, float)[self.latest_column]

    @property
    def links(self) -> Flags:
        """Which pairs of neighbouring cells are both known, shaped (origins, ages − 1)."""
        return ~np.isnan(np.diff(self.values, axis=1))

    @cached_property
    def ages_per_origin(self) -> int:
        """4 where yearly origins are valued quarterly; usually 1."""
        steps = -np.diff(self.latest_column)
        return int(np.median(steps[steps > 0])) if (steps > 0).any() else 1

    @property
    def diagonals(self) -> Ints:
        """For each link, the number of the origin period in which its movement happened."""
        columns = np.arange(1, len(self.ages)) // self.ages_per_origin
        return np.arange(len(self.origins))[:, None] + columns

    def select(self, links: Iterable[tuple[str, float]] = (), diagonals: Iterable[str] = ()) -> Flags:
        """Marks the links that start at each (origin, age), and those that end in each named period."""
        marked = np.zeros_like(self.links)
        for origin, age in links:
            if age not in self.ages[:-1]:
                known = ", ".join(f"{each:g}" for each in self.ages[:-1])
                raise InputError(f"No link ratio starts at age {age:g}. Choose from: {known}.")
            marked[self._row(origin), self.ages.index(age)] = True
        for period in diagonals:
            marked |= self.diagonals == self._row(period)
        return marked

    def _row(self, origin: str) -> int:
        if origin not in self.origins:
            raise InputError(f"No period is called '{origin}'. Choose from: {', '.join(self.origins)}.")
        return self.origins.index(origin)
