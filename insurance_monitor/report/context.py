"""A recorded run, as the report's sections read it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from insurance_monitor.checks.model_changes.results import ModelResult
from insurance_monitor.config.book import BookSettings
from insurance_monitor.development.results import AccidentYear
from insurance_monitor.findings import Finding
from insurance_monitor.report import formats
from insurance_monitor.report.formats import Format
from insurance_monitor.report.pages import Column, Table
from insurance_monitor.report.since import Since
from insurance_monitor.results.inputs import RunInputs
from insurance_monitor.results.outputs import Figures, RunResult
from insurance_monitor.results.perils import PerilsInputs, PerilsResult
from insurance_monitor.results.reading import read_inputs, read_perils, read_result
from insurance_monitor.store.objects import Objects
from insurance_monitor.store.records import Row, by_peril

WORST_FIRST = ("fail", "warn", "too_little_data", "pass")


@dataclass(frozen=True)
class Context:
    """``previous`` is the last completed month's result, and ``superseded`` an earlier version of this one."""

    inputs: RunInputs
    result: RunResult
    previous: RunResult | None = None
    superseded: RunResult | None = None
    since: Since = field(default_factory=Since)

    @property
    def settings(self) -> BookSettings:
        return self.inputs.settings

    @property
    def figures(self) -> Figures:
        return self.result.figures

    @property
    def model(self) -> ModelResult:
        return self.figures.model or ModelResult(self.inputs.versions[-1].label)

    @property
    def years(self) -> list[AccidentYear]:
        return self.figures.development.years if self.figures.development else []

    @property
    def money(self) -> Format:
        return formats.money(self.settings.currency)

    @property
    def rough_money(self) -> Format:
        return formats.money(self.settings.currency, short=True)

    def findings(self, *kinds: str) -> list[Finding]:
        found = [finding for finding in self.result.findings if finding.kind in kinds]
        return sorted(found, key=lambda finding: WORST_FIRST.index(finding.status))

    def checks(self, title: str, *kinds: str) -> list[Table]:
        """What needs attention, in view, and what passed, folded away."""
        rows = [
            {"status": each.status, "message": f"{each.message} {formats.sentence(each.action)}"}
            for each in self.findings(*kinds)
        ]
        columns = [Column("Result", "status"), Column("Finding", "message")]
        passed = [row for row in rows if row["status"] == "pass"]
        return [
            Table(f"{title} to note", columns, [row for row in rows if row["status"] != "pass"]),
            Table(f"{title} that passed", columns, passed, folded=len(passed) > 6),
        ]


@dataclass(frozen=True)
class TotalContext:
    """A run of a book with perils."""

    inputs: PerilsInputs
    result: PerilsResult
    perils: Mapping[str, Context]
    previous: PerilsResult | None = None
    since: Since = field(default_factory=Since)

    @property
    def money(self) -> Format:
        return formats.money(self.inputs.currency)

    @property
    def rough_money(self) -> Format:
        return formats.money(self.inputs.currency, short=True)


def context_of(objects: Objects, run: Row) -> Context:
    """Of a recorded run without perils, or of one peril's part in a run."""
    return Context(read_inputs(objects, run["inputs"]), read_result(objects, run["result"]))


def total_context_of(objects: Objects, run: Row) -> TotalContext:
    perils = {str(peril): context_of(objects, own) for peril, own in by_peril(run).items()}
    return TotalContext(*read_perils(objects, run), perils)


def year_span(years: Sequence[int]) -> str:
    return str(years[0]) if len(years) == 1 else f"{years[0]}–{years[-1]}"


def column_of(rows: Iterable[object], name: str) -> list[Any]:
    return [getattr(row, name) for row in rows]
