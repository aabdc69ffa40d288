"""The steps that compute. Each is a pure function of the run's inputs and the steps before it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from insurance_monitor.checks.drift import detect_drift
from insurance_monitor.checks.leakage import check_leakage
from insurance_monitor.config.book import Book
from insurance_monitor.development import look_back
from insurance_monitor.documents import sha256, to_json
from insurance_monitor.experience import Experience
from insurance_monitor.findings import Finding
from insurance_monitor.intake.snapshot import Snapshot
from insurance_monitor.pipeline.intervals import (
    judge_intervals,
    judged_years,
    recalibrate,
    years_to_calibrate,
)
from insurance_monitor.pipeline.run import Document, Run

# Enough to catch any real change, and few enough to survive another processor's last bits.
DIGEST_DIGITS = 8


def _develop(run: Run) -> tuple[Document, list[Finding]]:
    earlier = run.previous and run.previous["steps"]["develop"]["figures"]
    hindsight = look_back(run.experience, run.development, earlier) if earlier else None
    return run.development.figures() | {"look_back": hindsight}, run.development.findings


def _check_leakage(run: Run) -> tuple[Document, list[Finding]]:
    judged = [(issued.calibration.years, year) for year, issued in judged_years(run).items() if issued]
    return {}, leakage_findings(
        run.experience, run.snapshot, run.settings, judged, run.development.share_developed
    )


def leakage_findings(
    experience: Experience,
    snapshot: Snapshot,
    settings: Book,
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


def _detect_drift(run: Run) -> tuple[Document, list[Finding]]:
    drift = detect_drift(
        run.experience,
        run.settings.drift,
        trained_through=run.settings.model.trained_through,
        segments=run.segments,
        open_alerts=run.open_alerts,
        currency=run.settings.currency,
    )
    return drift.figures(), list(drift.findings)


@dataclass(frozen=True)
class Step:
    doing: str
    compute: Callable[[Run], tuple[Document, list[Finding]]]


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
    if name not in run.steps and not run.blocked:
        figures, findings = STEPS[name].compute(run)
        run.steps[name] = to_json(
            {"figures": figures, "findings": [finding.to_json() for finding in findings]}
        )


def computed_figures(steps: dict[str, Document]) -> Document:
    """What a result's digest covers: figures and verdicts, without their wording."""
    verdict = ("kind", "check", "status", "segment")
    return to_json(
        {
            name: {
                "figures": step["figures"],
                "verdicts": [[f[key] for key in verdict] for f in step["findings"]],
            }
            for name, step in steps.items()
        },
        DIGEST_DIGITS,
    )


def result_digest(run: Run) -> str:
    covered = {"as_of": run.inputs["as_of"], "blocked": run.blocked, "steps": computed_figures(run.steps)}
    return sha256(json.dumps(covered, sort_keys=True).encode())
