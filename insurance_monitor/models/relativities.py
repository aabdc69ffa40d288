"""A table of relativities as a pricing model: a GLM, a rebase or advice."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import inf
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from insurance_monitor.errors import InputError
from insurance_monitor.features import Kind
from insurance_monitor.models.inputs import feature_column
from insurance_monitor.models.rating_factor import MISSING, OTHER, Placement, RatingFactor
from insurance_monitor.tabular.files import header_key

BASE = "base"
CROSS = re.compile(r"\s*[:*×]\s*|\s+x\s+")


class Relativity(NamedTuple):
    """A row of a table. An interaction joins two features, and their two levels, with a colon."""

    feature: str
    level: str
    relativity: float


class TableTerm:
    """The rows of one feature or one interaction, by their numbers. A policy takes at most one of them."""

    def __init__(self, table: str, rows: dict[int, Relativity], decimal: str, null_label: str | None) -> None:
        self.table, self.rows, self.name = table, rows, rows[min(rows)].feature
        self.other = next((row.relativity for row in rows.values() if row.level.lower() == OTHER), None)
        self.cells: dict[int, tuple[str, ...]] = {
            n: (row.level,) for n, row in rows.items() if row.level.lower() != OTHER
        }
        features = [self.name]
        # A header may itself hold a colon or a star, and then its levels come singly.
        if (cross := CROSS.search(self.name)) and any(
            CROSS.search(level) for (level,) in self.cells.values()
        ):
            mark = cross[0].strip().replace("x", " x ")
            features = [part.strip() for part in self.name.split(mark)]
            self.cells = {n: tuple(part.strip() for part in rows[n].level.split(mark)) for n in self.cells}
            for n, cell in self.cells.items():
                if len(features) != 2 or len(cell) != 2 or not all(cell) or OTHER in cell:
                    raise InputError(
                        f"{table}, row {n}: an interaction joins two features and a level of each. "
                        "Write it as driver_age:fuel,<25:Electric,1.2."
                    )
        self.factors = [
            RatingFactor(
                table, feature, {cell[at]: n for n, cell in reversed(self.cells.items())}, decimal, null_label
            )
            for at, feature in enumerate(features)
        ]

    def place(self, features: pl.DataFrame, policies: pl.DataFrame | None) -> list[Placement]:
        return [
            Placement(factor, feature_column(features, factor.feature), policies) for factor in self.factors
        ]

    def relativities(self, placed: Sequence[Placement]) -> NDArray[np.float64]:
        """Each policy's, and NaN where the table gives it none."""
        taken = np.zeros([each.size for each in placed], np.int32)
        for n, cell in self.cells.items():
            classes = np.ix_(*(each.classes[level] for each, level in zip(placed, cell, strict=True)))
            if earlier := int(taken[classes].max(initial=0)):
                raise InputError(
                    f"{self.table}, rows {earlier} and {n}: the levels {self.rows[earlier].level!r} and "
                    f"{self.rows[n].level!r} of '{self.name}' overlap. A band includes both its ends, so write "
                    "25-39 and 40+, or '25 to <40'."
                )
            taken[classes] = n
        by_row = np.full(max(self.rows) + 1, self.other or np.nan)
        by_row[list(self.rows)] = [row.relativity for row in self.rows.values()]
        return by_row[taken][tuple(each.codes for each in placed)]


class RelativityTable:
    """The base times each term's relativity. ``numbers`` are the rows' own, as a spreadsheet shows them.

    >>> table = RelativityTable("advice", [("base", "", 2), ("age", "<25", 1.5)])
    >>> table.predict(pl.DataFrame({"age": [24, 25]}))
    array([3., 2.])
    """

    def __init__(
        self,
        name: str,
        rows: Iterable[tuple[str, str, float]],
        null_label: str | None = None,
        numbers: Sequence[int] | None = None,
        decimal: str = ".",
    ) -> None:
        self.name, self.rows = name, [Relativity(*row) for row in rows]
        self.base: float | None = None
        by_term: dict[str, dict[int, Relativity]] = defaultdict(dict)
        first: dict[tuple[str, str], int] = {}
        for n, row in zip(numbers or range(2, len(self.rows) + 2), self.rows, strict=True):
            key = header_key(row.feature)
            if rule := _broken_rule(row):
                raise InputError(f"{name}, row {n}: {rule}")
            if (earlier := first.setdefault((key, row.level), n)) != n:
                what = f"the level {row.level!r} of '{row.feature}'" if row.level else "the base"
                raise InputError(
                    f"{name}, rows {earlier} and {n}: both give {what}. Keep one, or their product."
                )
            if row.level:
                by_term[key][n] = row
            else:
                self.base = row.relativity
        self._terms = [TableTerm(name, term, decimal, null_label) for term in by_term.values()]
        factors = [factor for term in self._terms for factor in term.factors]
        banded = {factor.feature for factor in factors if factor.ranges}
        self.inputs: dict[str, Kind] = {
            factor.feature: "number" if factor.feature in banded else "category" for factor in factors
        }

    def predict(self, features: pl.DataFrame, policies: pl.DataFrame | None = None) -> NDArray[np.float64]:
        """``policies`` has the features as written. It also counts the rows for a book with no features."""
        predicted = np.full((features if policies is None else policies).height, self.base or 1, np.float64)
        for term in self._terms:
            placed = term.place(features, policies)
            relativities = term.relativities(placed)
            unlisted = np.isnan(relativities)
            if unlisted.any() and self._lists_every_level(term):
                value = placed[0].value(placed[0].codes[unlisted.argmax()])
                raise InputError(
                    f"{self.name} has no row for {unlisted.sum():,} policies, such as those whose '{term.name}' is "
                    f"{value}. It lists that feature's base level, so it must list them all. Add the rows, or "
                    f"{term.name},{OTHER},1 to price the rest at the base."
                )
            predicted *= np.where(unlisted, 1, relativities)
        return predicted

    def refuse_doubtful_levels(self, features: pl.DataFrame, policies: pl.DataFrame) -> None:
        """A misspelled level would leave its policies at 1 without a word."""
        for term in self._terms:
            for placed in term.place(features, policies):
                placed.refuse_misspelled(others_are_priced=term.other is not None)

    def assumed_levels(
        self, features: pl.DataFrame, policies: pl.DataFrame | None = None
    ) -> dict[str, list[str]]:
        """Where a table with a base puts several values at 1. A GLM has one base level, so the rest may be new."""
        assumed = {}
        for term in self._terms:
            if self.base and term.other is None and len(term.factors) == 1:
                values = term.place(features, policies)[0].unlisted_values()
                if len(values) > 1 or MISSING in values:
                    assumed[term.name] = values
        return assumed

    def _lists_every_level(self, term: TableTerm) -> bool:
        """A table that troubles to list a level at 1 has not left the base level out."""
        at_one = any(row.relativity == 1 and row.level != MISSING for row in term.rows.values())
        return self.base is not None and len(term.factors) == 1 and at_one


def _broken_rule(row: Relativity) -> str | None:
    if not row.feature:
        return "the feature is blank. Name it on every row, and remove any notes below the table."
    if not row.level and header_key(row.feature) != BASE:
        return f"'{row.feature}' has no level. Write one, or {MISSING}. Only the row called {BASE} has none."
    if not 0 < row.relativity < inf:
        return (
            f"the relativity is {row.relativity:g} and must be above zero. Write a cut of 10% as 0.9, and a GLM's "
            "coefficient as its exponential."
        )
    return None
