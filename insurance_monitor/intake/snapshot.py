"""The validated data of one run, and its content-addressed form in the store."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from typing import Any, Self

import polars as pl

from insurance_monitor.experience import Experience
from insurance_monitor.intake.extract import FEATURE
from insurance_monitor.intake.histories import in_claim_order
from insurance_monitor.intake.policies import earned_by
from insurance_monitor.store.objects import Objects

CUT_BY = {"policies": "start_date", "claims": "report_date", "positions": "valuation_date"}


@dataclass(frozen=True)
class Snapshot:
    """``cut_off`` is the as-of date or, for year-only data, the last year end up to it."""

    cut_off: date
    policies: pl.DataFrame
    claims: pl.DataFrame
    positions: pl.DataFrame
    dated: bool
    final: bool
    history_start: date | None

    @property
    def features(self) -> pl.DataFrame:
        return features_of(self.policies)

    def without_ids(self) -> Self:
        """No computation reads them, and they are a quarter of the memory."""
        return replace(
            self, policies=self.policies.drop("policy_id"), claims=self.claims.drop("claim_id", strict=False)
        )

    def experience(self, predictions: pl.DataFrame) -> Experience:
        return Experience(
            self.cut_off,
            earned_by(self.policies, self.cut_off).hstack(predictions),
            self.features,
            self.claims.select("cover", "accident_date", "report_date", "notified_date"),
            self.positions,
            self.dated,
            self.history_start,
            self.final,
        )

    def save(self, objects: Objects) -> dict[str, Any]:
        """Stores each table by period, so that a period that has not changed is not stored again."""

        def put(part: tuple[str, pl.DataFrame]) -> tuple[str, str]:
            return part[0], objects.put_frame(part[1].cast({pl.selectors.enum(): pl.String}))

        with ThreadPoolExecutor(2) as pool:
            tables = {name: dict(pool.map(put, self._periods(name))) for name in CUT_BY}
        return {
            "cut_off": self.cut_off.isoformat(),
            "dated": self.dated,
            "final": self.final,
            "history_start": self.history_start and self.history_start.isoformat(),
            "tables": tables,
        }

    def _periods(self, name: str) -> Iterator[tuple[str, pl.DataFrame]]:
        """Whole years, then the months of the last one."""
        table: pl.DataFrame = getattr(self, name)
        days = table[CUT_BY[name]]
        first_year = days.dt.year().min() if len(days) else self.cut_off.year
        assert isinstance(first_year, int)
        starts = [date(year, 1, 1) for year in range(first_year, self.cut_off.year)]
        starts += [date(self.cut_off.year, month, 1) for month in range(1, self.cut_off.month + 1)]
        in_order = days.is_sorted()
        for start, end in pairwise([*starts, date.max]):
            if in_order:
                rows = table[int(days.search_sorted(start, "left")) : int(days.search_sorted(end, "left"))]
            else:
                rows = table.filter(days.is_between(start, end, closed="left"))
            if rows.height or end == date.max:
                yield start.isoformat(), rows

    @classmethod
    def load(cls, objects: Objects, manifest: Mapping[str, Any]) -> Self:
        tables = {name: read_periods(objects, manifest["tables"][name]) for name in CUT_BY}
        text = features_of(tables["policies"]).select(pl.selectors.string())
        levels = {FEATURE + column.name: pl.Enum(column.drop_nulls().unique().sort()) for column in text}
        return cls(
            date.fromisoformat(manifest["cut_off"]),
            tables["policies"].with_columns(
                tables["policies"][name].cast(kind) for name, kind in levels.items()
            ),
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


def read_periods(objects: Objects, periods: Mapping[str, str]) -> pl.DataFrame:
    return pl.concat(pl.read_parquet(objects.get(periods[start])) for start in sorted(periods))


def snapshot_files(manifest: Mapping[str, Any]) -> list[str]:
    return sorted({name for periods in manifest["tables"].values() for name in periods.values()})
