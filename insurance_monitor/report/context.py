"""A recorded run, as the report's sections read it."""

from dataclasses import dataclass
from typing import Any

from insurance_monitor.report import formats
from insurance_monitor.report.formats import Format
from insurance_monitor.report.pages import Column, Table

Document = dict[str, Any]
WORST_FIRST = ("fail", "warn", "too_little_data", "pass")


@dataclass(frozen=True)
class Context:
    """``previous`` is the last completed month's result, and ``superseded`` an earlier version of this one."""

    inputs: Document
    result: Document
    previous: Document | None = None
    superseded: Document | None = None

    @property
    def settings(self) -> Document:
        return self.inputs["settings"]

    @property
    def money(self) -> Format:
        return formats.money(self.settings["currency"])

    @property
    def rough_money(self) -> Format:
        return formats.money(self.settings["currency"], short=True)

    def figures(self, step: str) -> Document:
        return figures_of(self.result, step)

    def findings(self, *kinds: str) -> list[Document]:
        found = [finding for finding in self.result["findings"] if finding["kind"] in kinds]
        return sorted(found, key=lambda finding: WORST_FIRST.index(finding["status"]))

    def moved_most(self) -> list[Document]:
        """The mix check's features, those with an alert first."""
        features = (self.figures("detect_drift").get("mix") or {}).get("features", [])
        return sorted(features, key=lambda feature: (feature["verdict"] != "fail", -feature["distance"]))

    def checks(self, title: str, *kinds: str) -> list[Table]:
        """What needs attention, in view, and what passed, folded away."""
        rows = [
            finding | {"message": f"{finding['message']} {advice(finding)}"}
            for finding in self.findings(*kinds)
        ]
        columns = [Column("Result", "status"), Column("Finding", "message")]
        passed = [row for row in rows if row["status"] == "pass"]
        return [
            Table(f"{title} to note", columns, [row for row in rows if row["status"] != "pass"]),
            Table(f"{title} that passed", columns, passed, folded=len(passed) > 6),
        ]


def figures_of(result: Document, step: str) -> Document:
    """Empty for a step that a blocked run did not reach."""
    return result["steps"].get(step, {}).get("figures", {})


def advice(finding: Document) -> str:
    action = finding["action"].rstrip(".")
    return f"{action[:1].upper()}{action[1:]}." if action else ""


def year_span(years: list[int]) -> str:
    return str(years[0]) if len(years) == 1 else f"{years[0]}–{years[-1]}"


def column_of(rows: list[Document], key: str) -> list[Any]:
    return [row.get(key) for row in rows]
