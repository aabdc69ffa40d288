"""Which calibration is judged on which year, and which years the next one is made from."""

from dataclasses import replace
from datetime import date
from functools import partial

from insurance_monitor.config.book import Book
from insurance_monitor.conformal import (
    Calibration,
    calibrate_book,
    calibration_years,
    compare,
    judge,
    width_findings,
)
from insurance_monitor.development import BookDevelopment, develop_book, develop_targets
from insurance_monitor.experience import Experience, Targets
from insurance_monitor.findings import Finding
from insurance_monitor.periods import month_end, prior_accident_year
from insurance_monitor.pipeline.run import Document, Run

YEARS_REJUDGED = 4
WIDTH_HISTORY = 24


def years_to_calibrate(experience: Experience, settings: Book) -> list[int]:
    """Years the model has not seen; failing that the prior year, which the leakage check will refuse."""
    years = calibration_years(experience, settings.intervals, after=settings.model.trained_through)
    return years or calibration_years(experience, settings.intervals, after=date.min)[-1:]


def judged_years(run: Run) -> dict[int, tuple[str, Calibration] | None]:
    """The year in progress under the calibration in force, and earlier years under the one they began with.

    The prior accident year is there even if nothing was issued for it.
    """
    cut_off = run.experience.as_of
    prior = prior_accident_year(cut_off)
    judged = {}
    for year in range(cut_off.year, max(prior - YEARS_REJUDGED, run.experience.accident_years[0] - 1), -1):
        issued = run.issued_on(date(year, 12, 30) if year == cut_off.year else date(year - 1, 12, 31))
        usable = issued and issued[1].years and max(issued[1].years) < year
        if usable or year == prior:
            judged[year] = issued if usable else None
    return judged


def judge_intervals(run: Run) -> tuple[Document, list[Finding]]:
    """Only the newest judgement can alert: the others are of intervals that no longer apply."""
    judgements: list[Document] = []
    findings: list[Finding] = []
    for year, issued in judged_years(run).items():
        calibration = issued[1] if issued else _calibration_a_year_earlier(run, year)
        if calibration is None:
            continue
        targets, _ = develop_targets(
            run.experience, run.development, run.settings.development, [year], trend_to=None, seed=run.seed
        )
        if targets.units.is_empty():
            continue
        newest = not judgements
        judgement = judge(
            calibration,
            run.experience,
            targets,
            run.settings.intervals,
            segments=run.segments if year >= prior_accident_year(run.as_of) else None,
        )
        in_sample = min(calibration.years) <= run.settings.model.trained_through.year
        findings += [
            replace(finding, status="warn")
            if finding.status == "fail" and (in_sample or not newest)
            else finding
            for finding in judgement.findings
            if newest or finding.status == "fail"
        ]
        if newest and run.development.amounts and list(calibration.targets) == ["count"]:
            message = f"Only counts are judged in {year}: before it began, amounts had too little history."
            findings.append(Finding("coverage", "amounts", "too_little_data", message))
        provenance = {
            "issued_on": issued and issued[0],
            "calibration_years": calibration.years,
            "in_sample": in_sample,
        }
        judgements.append(judgement.figures() | provenance | {"accident_year": year})
        if not judgement.provisional and year < prior_accident_year(run.as_of):
            break  # older years are settled, and were judged so in earlier runs
    if not judgements:
        message = (
            "Out-of-time coverage needs two complete accident years: one to calibrate on and one to judge."
        )
        findings.append(Finding("coverage", "coverage", "too_little_data", message))
    return {"judgements": judgements}, findings


def _calibration_a_year_earlier(run: Run, year: int) -> Calibration | None:
    """What a run on the eve of ``year`` would have issued, knowing only what it knew."""
    if year <= run.experience.accident_years[0]:
        return None
    then = run.experience.rewind(date(year - 1, 12, 31))
    return _calibrate(then, develop_book(then, run.settings.development), run.settings)[0]


def _calibrate(
    experience: Experience, development: BookDevelopment, settings: Book
) -> tuple[Calibration | None, Targets | None, list[Finding]]:
    years = years_to_calibrate(experience, settings)
    if not years:
        return None, None, []
    midpoint_of_use = month_end(experience.as_of, 6)
    develop = partial(
        develop_targets,
        experience,
        development,
        years=years,
        trend_to=midpoint_of_use,
        seed=experience.as_of.toordinal(),
    )
    targets, findings = develop(settings.development)
    if any(
        year <= settings.model.trained_through.year and year not in years
        for year in targets.units["accident_year"].unique()
    ):
        targets, findings = develop(settings.development.model_copy(update={"targets": "completion"}))
        message = "The model was trained on the mature years, so later claims are completed instead."
        findings.append(Finding("development", "targets", "warn", message))
    calibration = calibrate_book(experience, targets, settings.intervals)
    return calibration if calibration.targets else None, targets, findings + calibration.findings


def recalibrate(run: Run) -> tuple[Document, list[Finding]]:
    calibration, targets, findings = _calibrate(run.experience, run.development, run.settings)
    if calibration is None or targets is None:
        message = "No calibration was made: it needs a complete accident year with cover and claims."
        nothing: Document = {"summary": None, "calibration": None, "comparisons": []}
        return nothing, [*findings, Finding("coverage", "calibration", "too_little_data", message)]
    comparisons = run.previous["steps"]["recalibrate"]["figures"]["comparisons"] if run.previous else []
    if in_force := run.issued_on(run.as_of):
        comparison = compare(calibration, in_force[1], run.experience, targets, run.settings.intervals)
        comparisons = [*comparisons, comparison][-WIDTH_HISTORY:]
        findings += width_findings(comparisons)
    figures = {"summary": calibration.figures(), "calibration": calibration.to_json()}
    return figures | {"comparisons": comparisons if in_force else []}, findings
