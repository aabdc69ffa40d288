"""The steps that compute. Each is a pure function of the run's inputs and the steps before it."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from functools import partial
from typing import NamedTuple

import polars as pl

from insurance_monitor.checks.drift import detect_drift
from insurance_monitor.checks.events.apart import set_apart
from insurance_monitor.checks.leakage import check_leakage, check_outcomes
from insurance_monitor.checks.model_changes.comparison import compare_models
from insurance_monitor.checks.model_changes.listing import list_changes
from insurance_monitor.config.book import BookSettings
from insurance_monitor.conformal import calibration_years
from insurance_monitor.development import develop_book, look_back
from insurance_monitor.errors import InputError
from insurance_monitor.experience import Experience
from insurance_monitor.findings import Finding
from insurance_monitor.indication.answer import indicate
from insurance_monitor.indication.results import Previous
from insurance_monitor.intake.snapshot import Snapshot
from insurance_monitor.models.history import ModelHistory
from insurance_monitor.pipeline.books import Progress, silently
from insurance_monitor.pipeline.intervals import judge_intervals, judged_years
from insurance_monitor.pipeline.libraries import one_blas_thread
from insurance_monitor.pipeline.outlook import look_ahead
from insurance_monitor.pipeline.perils import PerilsRun, one_alert_a_mix, unusable
from insurance_monitor.pipeline.premium import review_premium
from insurance_monitor.pipeline.recalibration import recalibrate
from insurance_monitor.pipeline.run import Run
from insurance_monitor.pipeline.unseen import Unseen, out_of_fold
from insurance_monitor.report.wording.development import development_findings
from insurance_monitor.report.wording.models import untested_changes


def _develop(run: Run) -> list[Finding]:
    settings = run.settings
    run.figures.events, run.table = set_apart(
        run.whole, settings.development, settings.events, settings.drift.event_load
    )
    run.experience, run.work.development = run.table.experience, run.table.development
    development = run.development
    if run.figures.events.listed:
        trends = {name: getattr(development, name) for name in ("trend", "frequency_trend", "handling")}
        development = run.work.whole_development = replace(
            develop_book(run.whole, settings.development), **trends
        )
    earlier = run.previous and run.previous.figures.development
    hindsight = look_back(run.whole, development, earlier) if earlier else None
    run.figures.development = replace(development.result(), look_back=hindsight)
    run.figures.model = list_changes(run.table, run.history)
    return list(development_findings(development))


def _check_leakage(run: Run) -> list[Finding]:
    """Which model an earlier calibration was for is checked where it is judged, once there have been several."""
    judged = [(issued[1].years, year) for year, issued in judged_years(run).items() if issued]
    is_alone = len(run.inputs.versions) == 1 and not run.settings.model.out_of_fold
    return leakage_findings(
        run.whole,
        run.snapshot,
        run.history,
        run.settings,
        run.unseen,
        judged * is_alone,
        run.development.share_developed,
    )


def leakage_findings(
    experience: Experience,
    snapshot: Snapshot,
    history: ModelHistory,
    settings: BookSettings,
    unseen: Unseen | None,
    judged: Sequence[tuple[Sequence[int], int]],
    share_developed: Callable[[int], float] | None,
) -> list[Finding]:
    """Predictions are tested as they were made at sale, and so are any out-of-fold ones."""
    findings = check_leakage(
        experience.with_predictions(history.as_sold()) if history.change_dates else experience,
        settings.checks,
        line=settings.line,
        trained_through=(unseen and unseen.trained_through) or history.version.trained_through,
        calibration_years=unseen.years
        if unseen
        else calibration_years(experience, settings.intervals, after=date.min)[-1:],
        judged=judged,
        share_developed=share_developed,
        first_accident_dates=snapshot.claims["first_accident_date"],
        priced_at=snapshot.policies.get_column("priced_at", default=None),
        leaves_out_seen=True,
    )
    if unseen and not unseen.stages:
        folds = out_of_fold(experience, history, settings)
        filled = pl.DataFrame([column.fill_null(experience.covers[column.name]) for column in folds])
        tested = check_outcomes(
            experience.with_predictions(filled), date.min, settings.checks.accepted_features
        )
        findings += [
            replace(each, check="outcome_out_of_fold", message=f"Out of fold: {each.message}")
            for each in tested
            if each.check == "outcome_prediction"
        ]
    return findings


def _detect_drift(run: Run) -> list[Finding]:
    run.figures.drift, findings = detect_drift(
        run.experience,
        run.settings.drift,
        trained_through=run.settings.model.trained_through,
        segments=run.segments,
        open_alerts=run.prior.open_alerts,
        currency=run.settings.currency,
        line=run.settings.line,
        table=run.table,
        history=run.history,
        model=run.model,
        events=run.figures.events,
    )
    indication = indicate(run.figures.drift, run.table, run.figures.events, run.whole, run.settings.drift)
    if run.previous and (before := run.previous.figures.indication):
        changed = len(run.model.changes) > len((run.previous.figures.model or run.model).changes)
        indication = replace(
            indication, previous=Previous(run.previous.as_of, before.action, before.change, changed)
        )
    run.figures.indication = indication
    run.figures.model = compare_models(run.model, run.table, run.history, run.segments)
    return findings + untested_changes(run.model, run.as_of) + review_premium(run) + look_ahead(run)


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


def take_step(run: Run | PerilsRun, name: str) -> None:
    """Does nothing once a run is blocked: what rests on bad data is not worth computing."""
    if isinstance(run, PerilsRun):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(partial(_take_for_peril, name), run.perils, run.perils.values()))
        one_alert_a_mix(run, name)
    elif name not in run.work.findings and not run.blocked:
        run.work.findings[name] = STEPS[name].take(run)


def _take_for_peril(name: str, peril: str, run: Run) -> None:
    try:
        take_step(run, name)
    except InputError as error:  # which blocks that peril alone
        run.work.findings[name] = [unusable(peril, error)]


def take_steps(run: Run | PerilsRun, progress: Progress = silently) -> None:
    """No later step reads the judgement, so a book that has no other peril to run makes it on a second core."""
    judging = None
    with one_blas_thread(), ThreadPoolExecutor(1) as beside:
        for name, step in STEPS.items():
            if not run.blocked:
                progress(step.doing)
            if name == "judge" and isinstance(run, Run) and not run.blocked:
                run.work.findings[name] = []  # which keeps their place in the order
                judging = beside.submit(step.take, run)
            else:
                take_step(run, name)
    if judging and isinstance(run, Run):
        run.work.findings["judge"] = judging.result()
