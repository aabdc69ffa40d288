"""How often do the coverage and width tests alarm on a stable book, and how soon after a drift?

    python benchmarks/intervals_alarms.py POLICIES_A_YEAR BOOKS [stable|drifts]

Each month develops the claims, judges the year in progress under the calibration in force, recalibrates and
compares, as a monthly run does. Books alternate between a long and a short tail.
"""

import sys
from datetime import date

import numpy as np

from insurance_monitor.checks.drift.segments import plain_segments
from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal import calibrate_book, calibration_years, compare, judge
from insurance_monitor.development import develop_book, develop_targets
from insurance_monitor.periods import month_end, month_ends
from insurance_monitor.report.wording.coverage import coverage_findings, width_findings
from insurance_monitor.simulation import Drift, Scenario, simulate

SETTINGS, DEVELOPMENT = IntervalSettings(), DevelopmentSettings()
FIRST_YEAR, START, STABLE_YEARS = 2017, date(2022, 1, 1), 3
DRIFTS = [("frequency", 1.3), ("severity", 1.5), ("segment", 2.0)]


def failures(policies, seed, years, drifts=()):
    """Each failed finding, with its date."""
    tail = ("long", "short")[seed % 2]
    scenario = Scenario(policies, FIRST_YEAR, START.year - FIRST_YEAR + years, tail=tail, drifts=drifts)
    book, in_force, history = simulate(scenario, seed), None, []
    segments = plain_segments(book.experience(date.max).features)
    for as_of in month_ends(month_end(START, -1), month_end(START, 12 * years - 1)):
        experience = book.experience(as_of)
        developed = experience, develop_book(experience), DEVELOPMENT
        window = calibration_years(experience, SETTINGS, after=date(FIRST_YEAR, 12, 31))
        targets, _ = develop_targets(*developed, window, trend_to=month_end(as_of, 6), seed=as_of.toordinal())
        new = calibrate_book(experience, targets, SETTINGS)
        if in_force:
            judged, _ = develop_targets(*developed, [as_of.year], trend_to=None, seed=as_of.toordinal())
            history.append(compare(new, in_force, experience, targets, SETTINGS))
            findings = coverage_findings(judge(in_force, experience, judged, SETTINGS, segments=segments))
            yield from ((as_of, f) for f in findings + width_findings(history) if f.status == "fail")
        in_force = new


def stable(policies, books):
    alarmed = {"coverage": set(), "width": set()}
    for seed in range(books):
        for as_of, finding in failures(policies, seed, STABLE_YEARS):
            alarmed[finding.check].add((seed, as_of.year))
            print(seed, as_of, finding.message, file=sys.stderr)
    print(
        "| Policies a year | Stable book-years | With a coverage alarm | With a width alarm |\n|---|---|---|---|"
    )
    print(f"| {policies:,} | {books * STABLE_YEARS} | {len(alarmed['coverage'])} | {len(alarmed['width'])} |")


def drifts(policies, books):
    print("| Drift | Books alarmed in 12 months | Median month | First alarm names |\n|---|---|---|---|")
    for kind, size in DRIFTS:
        runs = (failures(policies, seed, 1, (Drift(kind, START, size),)) for seed in range(books))
        first = [found for run in runs if (found := next(run, None))]
        month = f"{np.median([as_of.month for as_of, _ in first]):g}" if first else ""
        named = ", ".join(sorted({finding.segment or "the book" for _, finding in first}))
        print(f"| {kind} × {size} | {len(first)} of {books} | {month} | {named} |")


if __name__ == "__main__":
    policies, books, study = [*sys.argv[1:], *["10000", "10", "stable"][len(sys.argv) - 1 :]]
    {"stable": stable, "drifts": drifts}[study](int(policies), int(books))
