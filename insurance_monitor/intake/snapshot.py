"""The validated data of one run, and its content-addressed form in the store."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from typing import Any, Self, TypedDict

import polars as pl

from insurance_monitor.experience import Experience
from insurance_monitor.intake.extract import FEATURE
from insurance_monitor.intake.histories import in_claim_order
from insurance_monitor.intake.policies import earned_by
from insurance_monitor.intake.premium import yearly_premium
from insurance_monitor.store.frames import Frames
from insurance_monitor.store.objects import Objects
from insurance_monitor.terms import usual_term

CUT_BY = {"policies": "start_date", "claims": "report_date", "positions": "valuation_date"}


@dataclass(eq=False)
class SharedPolicies:
    """The policies of several perils as one table, and its stored ``periods`` once the first peril has saved it."""

    rows: pl.DataFrame
    periods: dict[str, str] | None = None


class PerilView(TypedDict):
    """One peril's policies within a shared table: the rows flagged ``covered``, and each column's name there."""

    covered: str
    columns: dict[str, str]


@dataclass(frozen=True)
class Snapshot:
    """``cut_off`` is the as-of date or, for year-only data, the last year end up to it.

    A peril's ``policies`` are stored as a view of the table that it has ``shared`` with the others.
    """

    cut_off: date
    policies: pl.DataFrame
    claims: pl.DataFrame
    positions: pl.DataFrame
    dated: bool
    final: bool
    history_start: date | None
    shared: tuple[SharedPolicies, PerilView] | None = None

    @property
    def features(self) -> pl.DataFrame:
        return features_of(self.policies)

    def without_ids(self) -> Self:
        """No computation reads them, and they are a quarter of the memory."""
        return replace(
            self,
            policies=self.policies.drop("policy_id"),
            claims=self.claims.drop("claim_id", strict=False),
            shared=None,
        )

    def experience(self, predictions: pl.DataFrame) -> Experience:
        premium = [yearly_premium(self.policies)] if "premium" in self.policies else []
        return Experience(
            self.cut_off,
            earned_by(self.policies, self.cut_off).hstack([*predictions, *premium]),
            self.features,
            self.claims.select("cover", "accident_date", "report_date", "notified_date"),
            self.positions,
            self.dated,
            self.history_start,
            self.final,
            term_months=usual_term(self.policies, self.cut_off),
        )

    def save(self, frames: Frames) -> dict[str, Any]:
        """Stores each table by period, so that a period that has not changed is not stored again."""

        def put(part: tuple[str, pl.DataFrame]) -> tuple[str, str]:
            return part[0], frames.put(part[1])

        shared, view = self.shared or (SharedPolicies(self.policies), None)
        with ThreadPoolExecutor(2) as pool:
            shared.periods = shared.periods or dict(pool.map(put, self._periods("policies", shared.rows)))
            tables = {"policies": shared.periods} | {
                name: dict(pool.map(put, self._periods(name, getattr(self, name))))
                for name in ("claims", "positions")
            }
        return {
            "cut_off": self.cut_off.isoformat(),
            "dated": self.dated,
            "final": self.final,
            "history_start": self.history_start and self.history_start.isoformat(),
            "tables": tables,
        } | ({"peril": view} if view else {})

    def _periods(self, name: str, table: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
        """Whole years, then the months of the last one."""
        days = table[CUT_BY[name]]
        first = days.min() or self.cut_off
        assert isinstance(first, date)
        starts = [date(year, 1, 1) for year in range(first.year, self.cut_off.year)]
        starts += [date(self.cut_off.year, month, 1) for month in range(1, self.cut_off.month + 1)]
        edges = [*days.search_sorted(pl.Series(starts), "left"), len(days)] if days.is_sorted() else None
        for n, (start, end) in enumerate(pairwise([*starts, date.max])):
            rows = (
                table[edges[n] : edges[n + 1]] if edges else table.filter(days.is_between(start, end, "left"))
            )
            if rows.height or end == date.max:
                yield start.isoformat(), rows

    @classmethod
    def load(cls, objects: Objects, manifest: Mapping[str, Any]) -> Self:
        tables = {name: read_periods(objects, manifest["tables"][name]) for name in ("claims", "positions")}
        return cls(
            date.fromisoformat(manifest["cut_off"]),
            with_own_levels(stored_policies(objects, manifest)),
            tables["claims"],
            in_claim_order(tables["positions"]),
            manifest["dated"],
            manifest["final"],
            manifest["history_start"] and date.fromisoformat(manifest["history_start"]),
        )


def features_of(policies: pl.DataFrame) -> pl.DataFrame:
    """The feature columns under the user's own names."""
    features = [column for column in policies if column.name.startswith(FEATURE)]
    return pl.DataFrame([column.alias(column.name.removeprefix(FEATURE)) for column in features])


def with_own_levels(policies: pl.DataFrame) -> pl.DataFrame:
    """Each text feature as an Enum of just the levels that these rows have."""
    text = policies.select(pl.selectors.starts_with(FEATURE) & (pl.selectors.string() | pl.selectors.enum()))
    levels = {column.name: pl.Enum(column.drop_nulls().unique().cast(pl.String).sort()) for column in text}
    return policies.with_columns(
        policies[name].cast(pl.String).cast(kind)
        for name, kind in levels.items()
        if kind != text.schema[name]
    )


def stored_policies(objects: Objects, manifest: Mapping[str, Any], start: str | None = None) -> pl.DataFrame:
    """All of a snapshot's, or those of the period that has this ``start``."""
    periods = manifest["tables"]["policies"]
    rows = read_periods(objects, {start: periods[start]} if start else periods)
    if view := manifest.get("peril"):
        return rows.filter(rows[view["covered"]]).select(rows_as(view["columns"]))
    return rows


def rows_as(columns: Mapping[str, str]) -> list[pl.Expr]:
    """Selects by exact name, since a header may look like a pattern."""
    return [pl.selectors.by_name(stored).alias(name) for name, stored in columns.items()]


def read_periods(objects: Objects, periods: Mapping[str, str]) -> pl.DataFrame:
    return pl.concat(
        (pl.read_parquet(objects.get(periods[start])) for start in sorted(periods)), rechunk=True
    )


def snapshot_files(manifest: Mapping[str, Any]) -> list[str]:
    return sorted({name for periods in manifest["tables"].values() for name in periods.values()})
