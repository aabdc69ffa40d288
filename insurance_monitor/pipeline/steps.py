"""The steps that compute. Each is a pure function of the run's inputs and the steps before it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from insurance_monitor.checks.drift import detect_drift
from insurance_monitor.checks.leakage import check_leakage
from insurance_monitor.config.book import BookSettings
from insurance_monitor.development import ActualExpected, develop_book, look_back
from insurance_monitor.experience import Experience
from insurance_monitor.findings import Finding
from insurance_monitor.intake.snapshot import Snapshot
from insurance_monitor.pipeline.intervals import (
    judge_intervals,
    judged_years,
    recalibrate,
    years_to_calibrate,
)
from insurance_monitor.pipeline.run import Run
from insurance_monitor.report.wording.development import development_findings


def _develop(run: Run) -> list[Finding]:
    run.work.development = development = develop_book(run.experience, run.settings.development)
    earlier = run.previous and run.previous.figures.development
    hindsight = look_back(run.experience, development, earlier) if earlier else None
    run.figures.development = replace(development.result(), look_back=hindsight)
    return list(development_findings(development))


def _check_leakage(run: Run) -> list[Finding]:
    judged = [(issued[1].years, year) for year, issued in judged_years(run).items() if issued]
    return leakage_findings(
        run.experience, run.snapshot, run.settings, judged, run.development.share_developed
    )


def leakage_findings(
    experience: Experience,
    snapshot: Snapshot,
    settings: BookSettings,
    judged: Sequence[tuple[Sequence[int], int]],
    share_developed: Callable[[int], float] | None,
) -> list[Finding]:
    return check_leakage(
        experience,
        settings.checks,
        line=settings.line,
        trained_through=settings.model.trained_through,
        calibration_years=years_to_calibrate(experience, settings),
        judged=judged,
        share_developed=share_developed,
        first_accident_dates=snapshot.claims["first_accident_date"],
        priced_at=snapshot.policies.get_column("priced_at", default=None),
    )


def _detect_drift(run: Run) -> list[Finding]:
    run.figures.drift, findings = detect_drift(
        run.experience,
        run.settings.drift,
        trained_through=run.settings.model.trained_through,
        segments=run.segments,
        open_alerts=run.prior.open_alerts,
        currency=run.settings.currency,
        table=ActualExpected(run.experience, run.development),
    )
    return findings


class Step(NamedTuple):
    doing: str
    take: Callable[[Run], list[Finding]]


# Intervals are judged before they are recalibrated, or a decaying model would never show.
STEPS = {
    "develop": Step("Developing claims", _develop),
    "check_leakage": Step("Checking for leakage", _check_leakage),
    "judge": Step("Judging the intervals in force", judge_intervals),
    "recalibrate": Step("Recalibrating", recalibrate),
    "detect_drift": Step("Looking for drift", _detect_drift),
}


def take_step(run: Run, name: str) -> None:
    """Does nothing once the run is blocked: what rests on bad data is not worth computing."""
    if name not in run.work.findings and not run.blocked:
        run.work.findings[name] = STEPS[name].take(run)
