"""All the drift checks of one monthly run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import polars as pl

from insurance_monitor.checks.drift.breaks import SUSPECTED
from insurance_monitor.checks.drift.figures import measure_figures, plain, ranking_figures
from insurance_monitor.checks.drift.handling import Handling
from insurance_monitor.checks.drift.history import History
from insurance_monitor.checks.drift.measures import measures
from insurance_monitor.checks.drift.mix import MixCheck
from insurance_monitor.checks.drift.pricing import PricingCheck
from insurance_monitor.checks.drift.segments import Split
from insurance_monitor.config.drift import DriftSettings
from insurance_monitor.experience import Experience
from insurance_monitor.findings import Finding, Kind

KINDS: tuple[Kind, ...] = ("frequency", "severity", "cost", "ranking", "mix", "development")


@dataclass(frozen=True)
class DriftResult:
    findings: tuple[Finding, ...]
    _draw: Callable[[], dict[str, Any]] = field(default=dict, repr=False, compare=False)

    def figures(self) -> dict[str, Any]:
        """What the report draws, as JSON. Empty for a book without one whole period."""
        return plain(self._draw())


def detect_drift(
    experience: Experience,
    settings: DriftSettings,
    *,
    trained_through: date,
    segments: Mapping[str, pl.Series],
    open_alerts: Sequence[Finding] = (),
    currency: str = "",
) -> DriftResult:
    """Judge a book's experience against its model.

    Args:
        segments: Each feature's Enum band labels, row for row with the covers.
        open_alerts: The last failing finding of each alert that is still open. Each gets a verdict.
    """
    alerts = [alert for alert in open_alerts if alert.kind in KINDS]
    history = History(experience, settings, trained_through, alerts, currency)
    if not len(history.covers.row):
        message = "The book has not yet earned a whole period of exposure."
        return DriftResult(tuple(Finding(kind, "book", "too_little_data", message) for kind in KINDS))
    splits = [Split.of(name, bands, experience.covers.height) for name, bands in segments.items()]
    splits.append(Split.deciles(experience.covers[history.ranked_by]))
    handling, mix, found = Handling(history), MixCheck(history), measures(history)
    mix_findings = mix.run()
    mix_moved = any(finding.status == "fail" for finding in mix_findings)
    checks = [
        PricingCheck(
            measure, splits, handling, (kind,) if len(found) > 1 else ("frequency", "severity"), mix_moved
        )
        for kind, measure in found.items()
    ]
    findings = handling.findings()
    for check in checks:
        if check.measure.kind == "cost" and len(checks) > 1:
            findings += [_unless_explained(cost, findings, history) for cost in check.run()]
        else:
            findings += check.run()
    findings += mix_findings
    judged = {(finding.kind, finding.segment) for finding in findings}
    findings += [
        Finding(
            alert.kind,
            alert.check,
            "too_little_data",
            "The book no longer has the data for this check.",
            alert.segment,
        )
        for alert in history.open_alerts
        if (alert.kind, alert.segment) not in judged
    ]
    cleaned = tuple(replace(finding, figures=_plain_figures(finding)) for finding in findings)
    return DriftResult(cleaned, lambda: _figures(history, checks, mix))


def _plain_figures(finding: Finding) -> dict[str, Any]:
    """A segment's bounds stay exact, so that they pick the same covers again."""
    return {name: value if name == "members" else plain(value) for name, value in finding.figures.items()}


def _unless_explained(cost: Finding, earlier: Sequence[Finding], history: History) -> Finding:
    """Cost is frequency times severity, so it alerts only for what neither shows alone."""
    if cost.status not in ("fail", "warn"):
        return cost
    related = [
        found
        for found in earlier
        if found.kind in ("development", "ranking")
        or found.figures.get("level", {"value": 0})["value"] * cost.figures["level"]["value"] > 0
    ]
    if causes := " and ".join(sorted({found.kind for found in related if found.status == "fail"})):
        if cost.segment in history.alerts("cost"):
            message = f"The {causes} alert explains this cost alert, and takes its place."
            return replace(cost, status="pass", message=message, action="")
        return replace(
            cost, status="warn", message=f"{cost.message} The {causes} alert covers it.", action=""
        )
    suspected = any(
        found.status == "warn" or (found.kind == "ranking" and found.figures.get("z", 0) >= SUSPECTED)
        for found in related
    )
    return replace(cost, status="warn", action="watch") if suspected else cost


def _figures(history: History, checks: Sequence[PricingCheck], mix: MixCheck) -> dict[str, Any]:
    grid = history.grid
    first = grid.last_year
    figures: dict[str, Any] = {
        "periods": [grid.start(period) for period in range(grid.size)],
        "months_per_period": grid.months,
        "window": {"first": grid.start(first), "before": grid.start(grid.size)},
        "measures": {},
        "ranking": None,
        "mix": mix.figures(),
    }
    for check in checks:
        measure = check.measure
        figures["measures"][measure.kind] = measure_figures(
            check.handling.allow_for(measure), check.whole, first
        )
        if measure.kind == history.ranked_by:
            earlier = max(first - 2 * grid.per_year, history.unseen if history.unseen < first else 0)
            now, before = ranking_figures(measure, first, grid.size), ranking_figures(measure, earlier, first)
            figures["ranking"] = {"measure": measure.kind, "now": now, "before": before}
    return figures
