"""Verdicts as sentences for a pricing committee."""

from dataclasses import asdict
from datetime import date
from typing import Any

from insurance_monitor.checks.drift.grid import Grid
from insurance_monitor.checks.drift.verdicts import Verdict
from insurance_monitor.findings import Finding, Kind
from insurance_monitor.metrics import Estimate

SUBJECTS = {
    "frequency": "Claim frequency",
    "severity": "Cost per claim",
    "cost": "Claims cost",
    "ranking": "The Gini",
}


def moved(change: Estimate) -> str:
    verb = "has risen" if change.value > 0 else "has fallen"
    return f"{verb} {abs(change.value):.0%} {_range(change)}"


def since(start: date, grid: Grid) -> str:
    return f"since {start:%Y}" if grid.months == 12 else f"since {start:%B %Y}"


def verdict_finding(
    kind: Kind, segment: str | None, verdict: Verdict, grid: Grid, stake: float | None, **figures: Any
) -> Finding:
    """``stake`` is the money a year that a level of 100% would cost."""
    subject = SUBJECTS[kind] + (f" for {segment}" if segment else "")
    check, level, start = "segment" if segment else "book", verdict.level, grid.start(verdict.since)
    if verdict.status == "too_little_data":
        message = f"{subject} cannot be judged: the claims since training are too few or too variable."
        return Finding(kind, check, verdict.status, message, segment)
    change, money = verdict.change or level, None if stake is None else level.value * stake
    figures |= {"since": start.isoformat(), "stepped": verdict.change is not None, "z": verdict.z}
    figures |= {"change": change.value, "lower": change.lower, "upper": change.upper}
    figures |= {"level": asdict(level), "annual_cost": money}
    side = "above" if level.value > 0 else "below"
    gap = f"{abs(level.value):.0%} {side} what the model expects {_range(level)}"
    if verdict.status == "pass":
        return Finding(
            kind, check, "pass", f"{subject} gives no clear cause to act: it is {gap}.", segment, "", figures
        )
    if verdict.change:
        message = f"{subject} {moved(change)} {since(start, grid)}, and is now {gap}."
    else:
        message = f"{subject} is {gap}, and has been out at least {since(start, grid)}."
    if money is not None:
        effect = "is charged to the wrong risks" if kind == "ranking" else f"{side} the priced cost"
        message += (
            f" About {abs(money):,.0f} a year {effect}."
            if kind == "ranking"
            else (f" That is about {abs(money):,.0f} a year {effect}.")
        )
    return Finding(kind, check, verdict.status, message, segment, _action(kind, segment, verdict), figures)


def _action(kind: Kind, segment: str | None, verdict: Verdict) -> str:
    level = verdict.level.value
    if verdict.status == "warn":
        return "watch"
    if kind == "ranking":
        return "refit the model"
    if not -0.6 < level < 1.5:
        return "check the data: a gap this wide is more often a fault in the extract than in the model"
    if segment:
        return f"refit the model; until then, rebase {segment} by {level:+.0%}"
    return f"rebase by {level:+.1%}"


def _range(estimate: Estimate) -> str:
    return f"(90% range {estimate.lower:+.0%} to {estimate.upper:+.0%})"
