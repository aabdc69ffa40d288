"""Which calibration is judged on which year, and which years the next one is made from."""

from dataclasses import replace
from datetime import date
from functools import partial

from insurance_monitor.config.book import BookSettings
from insurance_monitor.conformal import Calibration, calibrate_book, calibration_years, compare, judge
from insurance_monitor.development import BookDevelopment, develop_book, develop_targets
from insurance_monitor.experience import Experience, Targets
from insurance_monitor.findings import Finding
from insurance_monitor.periods import month_end, prior_accident_year
from insurance_monitor.pipeline.run import Run
from insurance_monitor.report.wording.coverage import calibration_findings, coverage_findings, width_findings
from insurance_monitor.report.wording.development import target_findings
from insurance_monitor.results.inputs import IssuedTerm
from insurance_monitor.results.outputs import JudgedYear

YEARS_REJUDGED, WIDTH_HISTORY = 4, 24  # size caps
unjudged = partial(Finding, "coverage", status="too_little_data")


def years_to_calibrate(experience: Experience, settings: BookSettings) -> list[int]:
    """Years the model has not seen; failing that the prior year, which the leakage check will refuse."""
    years = calibration_years(experience, settings.intervals, after=settings.model.trained_through)
    return years or calibration_years(experience, settings.intervals, after=date.min)[-1:]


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
    book, judged, findings = run.experience, run.figures.judged, []
    for year, issued in judged_years(run).items():
        term, calibration = issued or (None, _calibration_a_year_earlier(run, year))
        if calibration is None:
            continue
        seed, recent = book.as_of.toordinal(), year >= prior_accident_year(run.as_of)
        targets, _ = develop_targets(
            book, run.development, run.settings.development, [year], trend_to=None, seed=seed
        )
        if targets.units.is_empty():
            continue
        season = float(run.development.season[12 * (year - run.development.first_year) :][:12].mean()) - 1
        segments = run.segments if recent else None
        coverage = judge(calibration, book, targets, run.settings.intervals, segments=segments, season=season)
        in_sample = min(calibration.years) <= run.settings.model.trained_through.year
        for each in coverage_findings(coverage):
            if judged and each.status == "fail":  # under another name, so that it holds no alert open
                findings.append(replace(each, check="earlier_coverage", status="warn"))
            elif not judged:
                muted = each.status == "fail" and (in_sample or (term and not term.stands))
                findings.append(replace(each, status="warn") if muted else each)
        if not judged and run.development.amounts and calibration.targets == ("count",):
            message = f"Only counts are judged in {year}: before it began, amounts had too little history."
            findings.append(unjudged("amounts", message=message))
        judged.append(
            JudgedYear(year, term.effective_from if term else None, calibration.years, in_sample, coverage)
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


def _calibration_a_year_earlier(run: Run, year: int) -> Calibration | None:
    """What a run on the eve of ``year`` would have issued, knowing only what it knew."""
    if year <= run.experience.accident_years[0]:
        return None
    then = run.experience.rewind(date(year - 1, 12, 31))
    return _calibrate(then, develop_book(then, run.settings.development), run.settings)[0]


def _calibrate(
    experience: Experience, development: BookDevelopment, settings: BookSettings
) -> tuple[Calibration | None, Targets | None, list[Finding]]:
    years = years_to_calibrate(experience, settings)
    if not years:
        return None, None, []
    midpoint_of_use, seed = month_end(experience.as_of, 6), experience.as_of.toordinal()
    develop = partial(
        develop_targets, experience, development, years=years, trend_to=midpoint_of_use, seed=seed
    )
    targets, basis = develop(settings.development)
    if any(year <= settings.model.trained_through.year and year not in years for year in basis.years):
        targets, completed = develop(settings.development.model_copy(update={"targets": "completion"}))
        basis = replace(completed, asked=basis.asked)
    calibration = calibrate_book(experience, targets, settings.intervals)
    findings = target_findings(basis) + calibration_findings(calibration)
    return calibration if calibration.targets else None, targets, findings


def recalibrate(run: Run) -> list[Finding]:
    calibration, targets, findings = _calibrate(run.experience, run.development, run.settings)
    if calibration is None or targets is None:
        message = "No calibration was made: it needs a complete accident year with cover and claims."
        return [*findings, unjudged("calibration", message=message)]
    run.work.calibration, run.figures.calibration = calibration, calibration.summary()
    if last := run.prior.calibrations and run.prior.calibrations[-1].file:
        earlier = run.previous.figures.comparisons if run.previous else []
        comparison = compare(
            calibration, run.calibration_in(last), run.experience, targets, run.settings.intervals
        )
        run.figures.comparisons = [*earlier, comparison][-WIDTH_HISTORY:]
    return findings + width_findings(run.figures.comparisons)
