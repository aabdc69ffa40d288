"""Which calibration is judged on which year."""

from dataclasses import replace
from datetime import date

from insurance_monitor.conformal import Calibration, judge
from insurance_monitor.conformal.judgement import shared_swing
from insurance_monitor.development import develop_targets
from insurance_monitor.experience import Experience
from insurance_monitor.findings import Finding
from insurance_monitor.periods import DAY, prior_accident_year
from insurance_monitor.pipeline.recalibration import calibration_on, unjudged
from insurance_monitor.pipeline.run import Run
from insurance_monitor.report.wording.coverage import coverage_findings
from insurance_monitor.results.inputs import IssuedTerm
from insurance_monitor.results.outputs import JudgedYear

YEARS_REJUDGED = 4  # a size cap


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
        term, calibration = issued or (None, calibration_on(run, book, made_on))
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
        season = shared_swing(run.development, year, run.figures.events.weather)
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
