"""Which calibration is judged on which year, and which years the next one is made from."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from functools import partial
from typing import NamedTuple

import polars as pl

from insurance_monitor.checks.model_changes.regimes import regime_start
from insurance_monitor.checks.model_changes.results import Relevelling
from insurance_monitor.conformal import Calibration, calibrate_book, calibration_years, compare, judge
from insurance_monitor.development import ActualExpected, develop_book, develop_targets
from insurance_monitor.errors import InputError
from insurance_monitor.experience import PREDICTIONS, Experience, Targets
from insurance_monitor.findings import Finding
from insurance_monitor.models.history import DAY, ModelHistory
from insurance_monitor.periods import month_end, prior_accident_year
from insurance_monitor.pipeline.run import Run
from insurance_monitor.pipeline.unseen import FEWEST_CLAIMS, Unseen, stand_in, unseen_accidents
from insurance_monitor.report.wording.coverage import calibration_findings, coverage_findings, width_findings
from insurance_monitor.report.wording.development import target_findings
from insurance_monitor.report.wording.models import why_no_calibration, widths_start_afresh
from insurance_monitor.results.inputs import IssuedTerm
from insurance_monitor.results.outputs import JudgedYear

YEARS_REJUDGED, WIDTH_HISTORY = 4, 24  # size caps
unjudged = partial(Finding, "coverage", status="too_little_data")


def judged_years(run: Run) -> dict[int, tuple[IssuedTerm, Calibration] | None]:
    """The year in progress under the calibration in force, and earlier years under that of their January.

    The prior accident year is there even if nothing was issued for it.
    """
    cut_off = run.experience.as_of
    prior = prior_accident_year(cut_off)
    judged: dict[int, tuple[IssuedTerm, Calibration] | None] = {}
    for year in range(cut_off.year, max(prior - YEARS_REJUDGED, run.experience.accident_years[0] - 1), -1):
        term = run.term_on(min(run.as_of, date(year, 12, 30)) if year == cut_off.year else date(year, 1, 30))
        if term and term.file and max((issued := run.calibration_in(term.file)).years, default=year) < year:
            judged[year] = term, issued
        elif year == prior:
            judged[year] = None
    return judged


def judge_intervals(run: Run) -> list[Finding]:
    """Only the newest judgement can alert: the others are of intervals that no longer apply."""
    history, judged, findings = run.history, run.figures.judged, []
    for year, issued in judged_years(run).items():
        made_on = issued[0].made_on if issued else date(year - 1, 12, 31)
        book, is_replaced = _as_priced_on(run, made_on), history.changed_after(made_on)
        term, calibration = issued or (None, _calibration_on(run, book, made_on))
        if calibration is None:
            continue
        seed, recent = book.as_of.toordinal(), year >= prior_accident_year(run.as_of)
        segments, regimes = (
            run.segments if recent else {},
            () if is_replaced else run.model.regime_from.values(),
        )
        seen = history.version_on(made_on).trained_through
        first = max([seen + DAY, *regimes])
        if is_part := book.dated and date(year, 1, 1) < first <= min(date(year, 12, 31), book.as_of):
            book, covers = book.split_at(first)
            segments = {name: labels.gather(covers) for name, labels in segments.items()}
        targets, _ = develop_targets(
            book, run.development, run.settings.development, [year], trend_to=None, seed=seed
        )
        targets = targets.on_covers(book.covers["start_date"] >= first) if is_part else targets
        if targets.units.is_empty():
            continue
        season = float(run.development.season[12 * (year - run.development.first_year) :][:12].mean()) - 1
        coverage = judge(
            calibration, book, targets, run.settings.intervals, segments=segments or None, season=season
        )
        has_folds = run.settings.model.out_of_fold and not is_replaced
        in_sample = (
            date(max(calibration.years), 12, 31) <= history.versions[0].trained_through and not has_folds
        )
        in_sample |= date(year, 12, 31) <= seen
        for each in coverage_findings(coverage):
            if judged and each.status == "fail":  # under another name, so that it holds no alert open
                findings.append(replace(each, check="earlier_coverage", status="warn"))
            elif not judged:
                muted = each.status == "fail" and (in_sample or is_replaced or (term and not term.stands))
                findings.append(replace(each, status="warn") if muted else each)
        if not judged and run.development.amounts and calibration.targets == ("count",):
            message = f"Only counts are judged in {year}: before it began, amounts had too little history."
            findings.append(unjudged("amounts", message=message))
        judged.append(
            JudgedYear(
                year,
                term.effective_from if term else None,
                calibration.years,
                in_sample,
                coverage,
                first if is_part else None,
            )
        )
        if not coverage.provisional and not recent:
            break  # older years are settled, and were judged so in earlier runs
    if not judged:
        message = (
            "Out-of-time coverage needs two complete accident years: one to calibrate on and one to judge."
        )
        return [unjudged("coverage", message=message)]
    return findings + _redrawn(run)


def _redrawn(run: Run) -> list[Finding]:
    """A band that is no longer drawn can never pass. Its policies are judged in the bands that replace it."""
    drawn = {
        f"{feature}={row.group}"
        for year in run.figures.judged
        for levels in year.coverage.targets.values()
        for feature, rows in levels[0].segments.items()
        for row in rows
    }
    message = "The segment {} is no longer drawn, so its policies are judged with others."
    return [
        Finding("coverage", "coverage", "pass", message.format(alert.segment), alert.segment)
        for alert in run.prior.open_alerts
        if alert.kind == "coverage" and alert.segment and alert.segment not in drawn
    ]


def _as_priced_on(run: Run, day: date) -> Experience:
    """Intervals are judged around the predictions of the model that they were made for."""
    if not run.history.changed_after(day):
        return run.experience
    return run.experience.with_predictions(run.history.predictions(day))


def _calibration_on(run: Run, book: Experience, day: date) -> Calibration | None:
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
