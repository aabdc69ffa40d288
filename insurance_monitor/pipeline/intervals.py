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
from insurance_monitor.pipeline.run import Document, Issued, Run

YEARS_REJUDGED = 4
WIDTH_HISTORY = 24


def years_to_calibrate(experience: Experience, settings: Book) -> list[int]:
    """Years the model has not seen; failing that the prior year, which the leakage check will refuse."""
    years = calibration_years(experience, settings.intervals, after=settings.model.trained_through)
    return years or calibration_years(experience, settings.intervals, after=date.min)[-1:]


def judged_years(run: Run) -> dict[int, Issued | None]:
    """The year in progress under the calibration in force, and earlier years under that of their January.

    The prior accident year is there even if nothing was issued for it.
    """
    cut_off = run.experience.as_of
    prior = prior_accident_year(cut_off)
    judged = {}
    for year in range(cut_off.year, max(prior - YEARS_REJUDGED, run.experience.accident_years[0] - 1), -1):
        issued = run.issued_on(
            min(run.as_of, date(year, 12, 30)) if year == cut_off.year else date(year, 1, 30)
        )
        usable = issued and issued.calibration.years and max(issued.calibration.years) < year
        if usable or year == prior:
            judged[year] = issued if usable else None
    return judged


def judge_intervals(run: Run) -> tuple[Document, list[Finding]]:
    """Only the newest judgement can alert: the others are of intervals that no longer apply."""
    judgements: list[Document] = []
    findings: list[Finding] = []
    for year, issued in judged_years(run).items():
        calibration = issued.calibration if issued else _calibration_a_year_earlier(run, year)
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
        if newest:
            alerts = not in_sample and (not issued or issued.stands)
            findings += [
                replace(each, status="warn") if each.status == "fail" and not alerts else each
                for each in judgement.findings
            ]
        else:  # under another name, so that they hold no alert open
            failures = [each for each in judgement.findings if each.status == "fail"]
            findings += [replace(each, check="earlier_coverage", status="warn") for each in failures]
        provenance = {
            "issued_on": issued and issued.effective_from,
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
    return {"judgements": judgements}, findings + _redrawn(run, judgements)


def _redrawn(run: Run, judgements: list[Document]) -> list[Finding]:
    """A band that is no longer drawn can never pass. Its policies are judged in the bands that replace it."""
    drawn = {
        f"{feature}={row['group']}"
        for judgement in judgements
        for levels in judgement["targets"].values()
        for feature, rows in levels[0]["segments"].items()
        for row in rows
    }
    message = "The segment {} is no longer drawn, so its policies are judged with others."
    return [
        Finding("coverage", "coverage", "pass", message.format(alert.segment), alert.segment)
        for alert in run.open_alerts
        if judgements and alert.kind == "coverage" and alert.segment and alert.segment not in drawn
    ]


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
    if in_force := run.last_issued:
        comparison = compare(calibration, in_force, run.experience, targets, run.settings.intervals)
        comparisons = [*comparisons, comparison][-WIDTH_HISTORY:]
        findings += width_findings(comparisons)
    figures = {"summary": calibration.figures(), "calibration": calibration.to_json()}
    return figures | {"comparisons": comparisons if in_force else []}, findings
