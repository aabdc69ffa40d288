"""Verdicts as sentences for a pricing committee."""

from dataclasses import asdict
from datetime import date
from typing import Any

from insurance_monitor.checks.drift.grid import Grid
from insurance_monitor.checks.drift.history import History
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


def signed(value: float, form: str = ".0%") -> str:
    """With a true minus sign, and no sign on what rounds to nothing."""
    size = format(abs(value), form)
    return size if not size.strip("0.%") else f"{'+' if value > 0 else '−'}{size}"


def money(amount: float, currency: str) -> str:
    """The size of an estimate, to two figures.

    >>> money(1_820_977, "£"), money(-937_612, "CHF"), money(999_000, "")
    ('£1.8 million', 'CHF 940,000', '1 million')
    """
    size = float(f"{abs(amount):.2g}")
    sign = f"{currency} " if currency[-1:].isalpha() else currency
    return f"{sign}{size / 1e6:,g} million" if size >= 1e6 else f"{sign}{size:,.0f}"


def verdict_finding(
    kind: Kind, segment: str | None, verdict: Verdict, history: History, stake: float | None, **figures: Any
) -> Finding:
    """``stake`` is the money a year that a level of 100% would cost."""
    grid, subject = history.grid, SUBJECTS[kind] + (f" for {segment}" if segment else "")
    check, level, start = "segment" if segment else "book", verdict.level, grid.start(verdict.since)
    if verdict.status == "too_little_data":
        message = f"{subject} cannot be judged: the claims since training are too few or too variable."
        return Finding(kind, check, verdict.status, message, segment)
    change, cost = verdict.change or level, None if stake is None else level.value * stake
    figures |= {"since": start.isoformat(), "stepped": verdict.change is not None, "z": verdict.z}
    figures |= {"change": change.value, "lower": change.lower, "upper": change.upper}
    figures |= {"level": asdict(level), "annual_cost": cost}
    if verdict.status == "pass":
        return Finding(kind, check, "pass", _passed(kind, subject, level), segment, "", figures)
    if verdict.change:
        message = f"{subject} {moved(change)} {since(start, grid)}, and is now {_gap(kind, level)}."
    else:
        message = f"{subject} is {_gap(kind, level)}, and has been out at least {since(start, grid)}."
    if cost is not None and kind == "ranking":
        message += f" About {money(cost, history.currency)} a year is charged to the wrong risks."
    elif cost is not None:
        message += f" That is about {money(cost, history.currency)} a year {_side(level)} the priced cost."
    return Finding(kind, check, verdict.status, message, segment, _action(kind, segment, verdict), figures)


def _passed(kind: Kind, subject: str, level: Estimate) -> str:
    if kind == "ranking" and level.value > -0.005:
        return "The model ranks risks at least as well as its own predictions imply."
    if abs(level.value) <= 0.005:
        return f"{subject} is {_gap(kind, level)}."
    return f"{subject} gives no clear cause to act: it is {_gap(kind, level)}."


def _gap(kind: Kind, level: Estimate) -> str:
    size = f"{abs(level.value):.0%} {_side(level)}" if abs(level.value) > 0.005 else "in line with"
    norm = "the model's own predictions imply" if kind == "ranking" else "the model expects"
    return f"{size} what {norm} {_range(level)}"


def _side(level: Estimate) -> str:
    return "above" if level.value > 0 else "below"


def _action(kind: Kind, segment: str | None, verdict: Verdict) -> str:
    level = verdict.level.value
    if verdict.status == "warn":
        return "watch"
    if kind == "ranking":
        return "refit the model"
    if not -0.6 < level < 1.5:
        return "check the data: a gap this wide is more often a fault in the extract than in the model"
    if segment:
        return f"refit the model; until then, rebase {segment} by {signed(level)}"
    return f"rebase by {signed(level, '.1%')}"


def _range(estimate: Estimate) -> str:
    return f"(90% range {signed(estimate.lower)} to {signed(estimate.upper)})"
