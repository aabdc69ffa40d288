"""The findings on intervals: their coverage, their width, and the data behind a calibration."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from insurance_monitor.conformal import Calibration, width_verdict
from insurance_monitor.conformal.ranks import rows_needed
from insurance_monitor.conformal.results import (
    CalibrationComparison,
    CoverageVerdict,
    Judgement,
    SizeVerdict,
    TargetComparison,
)
from insurance_monitor.findings import Finding, Status
from insurance_monitor.report.formats import listed

_OUTCOMES: dict[str, tuple[Status, str]] = {
    "covers": ("pass", ""),
    "too_narrow": ("fail", "Treat these intervals as too narrow, and review the model's level."),
    "doubtful": ("warn", "Watch this: it could still be chance."),
    "too_wide": ("pass", ""),
}
_WORST_FIRST = {
    "too_narrow": "too narrow",
    "doubtful": "perhaps too narrow",
    "too_wide": "too wide",
    "covers": "good",
}
_MEANINGS = {
    "too_narrow": "more outcomes fell outside the intervals than chance can explain",
    "doubtful": "more outcomes fell outside the intervals than were due, but that could still be chance",
    "too_wide": "clearly fewer outcomes fell outside the intervals than were due",
    "covers": "no target, level, decile or segment fell short by more than chance and the tolerance allow",
}


def in_words(judgement: Judgement) -> str:
    """The worst of the tests' verdicts, which are on all targets and levels together."""
    if not (worst := _worst(judgement)):
        reason = "while development is so uncertain" if judgement.undeveloped else "for want of outcomes"
        return "not tested" if judgement.verdicts is None else f"not yet tested, {reason}"
    return _WORST_FIRST[worst.outcome] + f" for {worst.segment}" * bool(
        worst.segment and worst.outcome != "covers"
    )


def coverage_in_a_sentence(judgement: Judgement, period: str) -> str:
    if not (worst := _worst(judgement)):
        return f"For accidents of {period}, the intervals are {in_words(judgement)}."
    shown = "" if worst.outcome == "covers" else f" {next(_coverage(worst, judgement)).message}"
    if judgement.undeveloped:
        shown += f" The {listed(judgement.undeveloped)} intervals are not yet tested, while development is so uncertain."
    return f"For accidents of {period}, the intervals are {in_words(judgement)}: {_MEANINGS[worst.outcome]}.{shown}"


def _worst(judgement: Judgement) -> CoverageVerdict | None:
    order = list(_WORST_FIRST)
    return min(
        judgement.verdicts or (), key=lambda v: (order.index(v.outcome), bool(v.segment)), default=None
    )


def reference_change(compared: TargetComparison) -> float | None:
    """The change in width that the alert tests."""
    new, old = compared.reference.new.width, compared.reference.in_force.width
    return new / old - 1 if new and old else None


def coverage_findings(judgement: Judgement) -> list[Finding]:
    if judgement.verdicts == ():
        return [Finding("coverage", "coverage", "too_little_data", _why_untested(judgement))]
    return [finding for verdict in judgement.verdicts or () for finding in _coverage(verdict, judgement)]


def _why_untested(judgement: Judgement) -> str:
    if not judgement.undeveloped:
        return "There are too few outcomes to tell whether the intervals cover as they should."
    others = " The others have too few outcomes." * (len(judgement.undeveloped) < len(judgement.targets))
    return (
        f"The claims' development is still too uncertain to tell whether the {listed(judgement.undeveloped)} "
        f"intervals cover as they should.{others}"
    )


def _coverage(verdict: CoverageVerdict, judgement: Judgement) -> Iterator[Finding]:
    row, years = verdict.row, list(judgement.years)
    period = "accident year" + "s" * (len(years) > 1) + " " + ", ".join(map(str, years))
    where = f" in decile {row.group} of the prediction" if verdict.decile else ""
    where = where if verdict.segment is None else f" for {verdict.segment}"
    caveat = " This is provisional while the claims develop." if judgement.provisional else ""
    message = (
        f"In {period}, the {verdict.level * 100:g}% {verdict.target} intervals covered {row.coverage:.2%} of "
        f"outcomes{where}, where {row.attainable:.2%} is attainable.{caveat}"
    )
    status, action = _OUTCOMES[verdict.outcome]
    figures = {"target": verdict.target, "level": verdict.level, "years": years, **asdict(row)}
    finding = Finding("coverage", "coverage", status, message, verdict.segment, action, figures)
    if verdict.outcome == "too_wide":  # the pass follows, so that an open alert still closes
        action = "These intervals are wider than they need to be."
        yield replace(finding, check="over_coverage", status="warn", action=action)
    yield finding


def width_findings(comparisons: Sequence[CalibrationComparison]) -> list[Finding]:
    """Widening fails. Narrowing only warns, because the coverage tests will say if it went too far."""
    if not comparisons:
        return []
    verdict = width_verdict(comparisons)
    if verdict is None:
        message = "There is too little data to follow the intervals' width."
        return [Finding("coverage", "width", "too_little_data", message)]
    status: Status = "pass" if not verdict.significant else "fail" if verdict.change > 0 else "warn"
    test, since = ("jump", "those in force") if verdict.runs == 1 else ("creep", f"{verdict.runs} runs ago")
    level = comparisons[-1].targets[verdict.target].reference.level
    message = (
        f"On the same risks, the new {level * 100:g}% {verdict.target} intervals are {abs(verdict.change):.0%} "
        f"{'wider' if verdict.change > 0 else 'narrower'} than {since}."
    )
    action = "Find what moved: claim sizes, frequency, reserving or the model." if verdict.significant else ""
    figures = {"target": verdict.target, "test": test, "change": verdict.change, "error": verdict.error}
    return [Finding("coverage", "width", status, message, action=action, figures=figures)]


def calibration_findings(calibration: Calibration) -> list[Finding]:
    return [_size(verdict, calibration) for verdict in calibration.verdicts()]


def _size(verdict: SizeVerdict, calibration: Calibration) -> Finding:
    target, level = verdict.target, calibration.level
    if verdict.problem == "no_rows":
        message = f"There is nothing to calibrate {target} on."
        return Finding("coverage", f"calibration_{target}", "too_little_data", message)
    part = calibration.summary().targets[target]
    points = f"{part.rows:,} {'claims' if target == 'severity' else 'policy periods'}"
    status: Status = "warn"
    match verdict.problem:
        case "several_years":
            check = "window"
            message = (
                f"One year is too thin for {target} intervals, so they rest on accident years "
                f"{part.years[0]} to {part.years[-1]}, trended: {points}."
            )
        case "rows_set_aside":
            check = "set_aside"
            message = f"{part.set_aside:,} rows had no usable {target} or prediction and were set aside."
        case "unbounded":
            check, status = "calibration", "too_little_data"
            ranked = "" if part.ranked is None else f" ranked rows, where there are {part.ranked:,}"
            message = (
                f"With {points}, some {level * 100:g}% {target} intervals have no upper bound. That "
                f"level needs at least {rows_needed(level):,}{ranked}, and enough claims among them."
            )
        case "uncertain_width":
            check, low, high = "width_uncertainty", part.width_low, part.width_high
            reach = "has no upper limit" if high is None else f"could be from {low:,.2f} to {high:,.2f}"
            message = (
                f"The {target} intervals rest on {points}. Their mean width of {part.width:,.2f} {reach}."
            )
    figures = asdict(part) | {"years": list(part.years)}
    return Finding("coverage", f"{check}_{target}", status, message, figures=figures)
