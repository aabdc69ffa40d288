"""How often do the coverage and width tests alarm on a stable book, and how soon after a drift?

Each month sets events apart, develops the claims, judges the year in progress under the calibration in force,
recalibrates and compares, as a monthly run does. Books alternate between a long and a short tail.
"""

import sys
from datetime import date
from math import ceil

import numpy as np

from benchmarks.runner.table import TEXT, Table
from insurance_monitor.checks.drift.segments import plain_segments
from insurance_monitor.checks.events.apart import set_apart
from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal import calibrate_book, calibration_years, compare, judge
from insurance_monitor.conformal.judgement import shared_swing
from insurance_monitor.development import develop_targets
from insurance_monitor.periods import month_end, month_ends
from insurance_monitor.report.wording.coverage import coverage_findings, width_findings
from insurance_monitor.simulation import Drift, Scenario, simulate

SETTINGS, DEVELOPMENT = IntervalSettings(), DevelopmentSettings()
FIRST_YEAR, START = 2017, date(2022, 1, 1)
CASES = {
    "Frequency × 1.3": Drift("frequency", START, 1.3),
    "Severity × 1.5": Drift("severity", START, 1.5),
    "Frequency × 2 in a 12% segment": Drift("segment", START, 2.0),
}
STABLE = {
    "Policies a year": ",d",
    "Stable book-years": "d",
    "With a coverage alarm": "d",
    "With a width alarm": "d",
}
DRIFTS = {
    "Drift": TEXT,
    "Policies a year": ",d",
    "Books": "d",
    "Alarmed in a year": "d",
    "Median month": "g",
    "Alert names": TEXT,
}


def failures(policies, seed, months, drifts=()):
    """Each failed finding, with its date."""
    tail = ("long", "short")[seed % 2]
    scenario = Scenario(
        policies, FIRST_YEAR, START.year - FIRST_YEAR + ceil(months / 12), tail=tail, drifts=drifts
    )
    book, in_force, history = simulate(scenario, seed), None, []
    segments = plain_segments(book.experience(date.max).features)
    for as_of in month_ends(month_end(START, -1), month_end(START, months - 1)):
        events, table = set_apart(book.experience(as_of))
        experience, development = table.experience, table.development
        developed = experience, development, DEVELOPMENT
        window = calibration_years(experience, SETTINGS, after=date(FIRST_YEAR, 12, 31))
        targets, _ = develop_targets(*developed, window, trend_to=month_end(as_of, 6), seed=as_of.toordinal())
        new = calibrate_book(experience, targets, SETTINGS)
        if in_force:
            judged, _ = develop_targets(*developed, [as_of.year], trend_to=None, seed=as_of.toordinal())
            history.append(compare(new, in_force, experience, targets, SETTINGS))
            season = shared_swing(development, as_of.year, events.weather)
            coverage = judge(in_force, experience, judged, SETTINGS, segments=segments, season=season)
            findings = coverage_findings(coverage)
            yield from ((as_of, f) for f in findings + width_findings(history) if f.status == "fail")
        in_force = new


def stable(policies, books, months):
    alarmed = {"coverage": set(), "width": set()}
    for seed in range(books):
        for as_of, finding in failures(policies, seed, months):
            alarmed[finding.check].add((seed, as_of.year))
            print(policies, seed, as_of, finding.message, file=sys.stderr)
    return [policies, books * ceil(months / 12), len(alarmed["coverage"]), len(alarmed["width"])]


def drifting(drift, policies, books, months):
    runs = (failures(policies, seed, months, (drift,)) for seed in range(books))
    first = [found for each in runs if (found := next(each, None))]
    month = np.median([as_of.month for as_of, _ in first]) if first else None
    named = ", ".join(sorted({finding.segment or "The book" for _, finding in first}))
    return [policies, books, len(first), month, named]


def run(smoke: bool) -> list[Table]:
    """Each size is policies a year, books and months."""
    calm = [(3_000, 1, 2)] if smoke else [(10_000, 8, 36), (100_000, 2, 36)]
    moving = [(3_000, 1, 1)] if smoke else [(10_000, 6, 12), (100_000, 4, 12)]
    drifts = [[title, *drifting(drift, *size)] for title, drift in CASES.items() for size in moving]
    return [Table("stable", STABLE, [stable(*size) for size in calm]), Table("drifts", DRIFTS, drifts)]
