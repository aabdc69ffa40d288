"""Makes a run's calibration, and the one that an earlier run would have made."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from functools import partial
from typing import NamedTuple

import polars as pl

from insurance_monitor.checks.model_changes.regimes import regime_start
from insurance_monitor.checks.model_changes.results import Relevelling
from insurance_monitor.conformal import Calibration, calibrate_book, calibration_years, compare
from insurance_monitor.development import ActualExpected, develop_book, develop_targets
from insurance_monitor.errors import InputError
from insurance_monitor.experience import PREDICTIONS, Experience, Targets
from insurance_monitor.findings import Finding
from insurance_monitor.models.history import ModelHistory
from insurance_monitor.periods import DAY, month_end
from insurance_monitor.pipeline.run import Run
from insurance_monitor.pipeline.unseen import FEWEST_CLAIMS, Unseen, stand_in, unseen_accidents
from insurance_monitor.report.wording.coverage import calibration_findings, width_findings
from insurance_monitor.report.wording.development import target_findings
from insurance_monitor.report.wording.models import why_no_calibration, widths_start_afresh

WIDTH_HISTORY = 24  # a size cap
unjudged = partial(Finding, "coverage", status="too_little_data")


def calibration_on(run: Run, book: Experience, day: date) -> Calibration | None:
    """What a run on that day would have issued or, if it had no unseen accidents, an in-sample one to show."""
    if day.year < book.accident_years[0]:
        return None
    then, history = book.rewind(day), run.history
    table = ActualExpected(then, develop_book(then, run.settings.development))
    regimes = {name: start for name in history.measures if (start := regime_start(table, history, name, day))}
    unseen = unseen_accidents(then, history, run.settings, regimes)
    if unseen is None and (years := calibration_years(then, run.settings.intervals, after=date.min)[-1:]):
        unseen = Unseen(
            years, date(years[0], 1, 1), {name: history.stage(name, day) for name in history.measures}
        )
        return _calibrate(run, table, unseen, dict.fromkeys(history.measures, date.min)).calibration
    return (
        _calibrate(run, table, unseen, _evidence_from(history, day, regimes)).calibration if unseen else None
    )


def _evidence_from(history: ModelHistory, day: date, *limits: Mapping[str, date]) -> dict[str, date]:
    """For each measure, the first accident that shows how far out the model in force on a day is."""
    return {
        name: max(
            [history.stage(name, day).trained_through + DAY, *(each[name] for each in limits if name in each)]
        )
        for name in history.measures
    }


class _Calibrated(NamedTuple):
    calibration: Calibration | None
    experience: Experience
    targets: Targets
    relevelled: dict[str, Relevelling]
    findings: list[Finding]


def _calibrate(
    run: Run, table: ActualExpected, unseen: Unseen, evidence_from: Mapping[str, date]
) -> _Calibrated:
    settings, book, years = run.settings, table.experience, unseen.years
    ranked, relevelled = stand_in(table, run.history, settings, unseen, evidence_from)
    if is_part := unseen.first > date(years[0], 1, 1):
        book, ranked = (each.split_at(unseen.first)[0] for each in (book, ranked))
    midpoint_of_use, seed = month_end(book.as_of, 6), book.as_of.toordinal()
    develop = partial(
        develop_targets, book, table.development, years=years, trend_to=midpoint_of_use, seed=seed
    )
    targets, basis = develop(settings.development)
    # Mature years may be older than those asked for, and so be seen, or from before the regime.
    if basis.years != years and (
        is_part or relevelled or basis.years[0] <= (unseen.trained_through or date.max).year
    ):
        targets, completed = develop(settings.development.model_copy(update={"targets": "completion"}))
        basis = replace(completed, asked=basis.asked)
    if is_part:
        targets = targets.on_covers(book.covers["start_date"] >= unseen.first)
    if not unseen.stages:
        known = ranked.covers.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
        filled = [
            ranked.covers[name].fill_null(book.covers[name]) for name in PREDICTIONS if name in book.covers
        ]
        targets, ranked = targets.on_covers(known), ranked.with_predictions(pl.DataFrame(filled))
        if targets.units.is_empty():
            raise InputError(
                f"The out_of_fold columns are blank for every policy on cover in {years[-1]}. Fill them."
            )
    calibration = calibrate_book(ranked, targets, settings.intervals)
    findings = target_findings(basis) + calibration_findings(calibration)
    return _Calibrated(calibration if calibration.targets else None, ranked, targets, relevelled, findings)


def recalibrate(run: Run) -> list[Finding]:
    model, history = run.model, run.history
    evidence_from = _evidence_from(history, date.max, model.regime_from, model.refitted_on)
    made = _calibrate(run, run.table, run.unseen, evidence_from) if run.unseen else None
    if made is None or made.calibration is None:
        whole_years = not made and calibration_years(run.experience, run.settings.intervals, after=date.min)
        message = why_no_calibration(
            run.experience,
            history.version.trained_through if whole_years else None,
            min(FEWEST_CLAIMS, run.settings.intervals.min_points),
        )
        return [*(made.findings if made else []), unjudged("calibration", message=message)]
    run.work.calibration, run.figures.calibration = made.calibration, made.calibration.summary()
    run.figures.model = replace(model, relevelled=made.relevelled)
    last, before = run.prior.calibrations[-1:], run.previous and run.previous.figures.model
    # Widths are compared at equal predictions, which means nothing across a change of model.
    if made.relevelled or (before and before.relevelled) or (last and history.changed_after(last[0].made_on)):
        return made.findings + widths_start_afresh(run.prior.open_alerts)
    if last and last[0].file:
        earlier = run.previous.figures.comparisons if run.previous else []
        comparison = compare(
            made.calibration,
            run.calibration_in(last[0].file),
            made.experience,
            made.targets,
            run.settings.intervals,
        )
        run.figures.comparisons = [*earlier, comparison][-WIDTH_HISTORY:]
    return made.findings + width_findings(run.figures.comparisons)
