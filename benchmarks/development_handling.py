"""Do ultimates, intervals and alerts survive changes in claims handling? The model is right on every book."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from benchmarks.runner.table import TEXT, Table
from insurance_monitor.checks.drift import detect_drift, plain_segments
from insurance_monitor.config.drift import DriftSettings
from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal import calibrate_book
from insurance_monitor.development import (
    ActualExpected,
    Triangle,
    chain_ladder,
    develop_book,
    develop_targets,
)
from insurance_monitor.periods import month_end, month_ends
from insurance_monitor.simulation import Drift, Scenario, simulate

YEAR, CHANGE = 2023, date(2023, 1, 1)
MARKED = date(2023, 9, 30)  # just too long ago to count as a recent revaluation
MONTHS = month_ends(date(2017, 1, 1), date(2040, 1, 1))
IRREGULAR = [
    date(2017, 2, 1) + timedelta(int(n)) for n in np.random.default_rng(0).integers(30, 200, 70).cumsum()
]
HARD = {"standard_reserves": 0.5, "pareto_index": 2.0}


def changed(kind, size, start=CHANGE, **more):
    return {"drifts": (Drift(kind, start, size),), **more}


# The scenario's settings, and what then happens to the extract.
CASES = {
    "Nothing changed": ({}, None),
    "Case reserves × 1.35": (changed("reserving", 1.35), None),
    "Case reserves × 0.7": (changed("reserving", 0.7), None),
    "Handling takes 1.6 times as long": (changed("settlement", 1.6), None),
    "Handling takes 0.6 times as long": (changed("settlement", 0.6), None),
    "One valuation typed as 99,999,999": (
        {},
        lambda book: book.mistyped(2017, date(2023, 6, 30), 99_999_999),
    ),
    "Valued half-yearly": ({}, lambda book: book.valued_on(MONTHS[5::6])),
    "7% inflation that estimates lag and that slows settlement": (
        {"inflation": 0.07, "priced_inflation": True, "estimate_lag": 1.0, "slowdown": 0.07},
        None,
    ),
    "Valued irregularly": ({}, lambda book: book.valued_on(IRREGULAR)),
    "Valued yearly, then monthly from 2022": (
        {},
        lambda book: book.valued_on(MONTHS[11:60:12] + MONTHS[60:]),
    ),
    "No case reserves": ({"case_reserves": False}, None),
    "Reporting takes twice as long": (changed("reporting", 2), None),
    "New claims take 1.6 times as long": (changed("new_settlement", 1.6), None),
    "Case reserves × 1.35 from October": (changed("reserving", 1.35, date(2023, 10, 1)), None),
    "Case reserves × 1.35 from the year before": (changed("reserving", 1.35, date(2022, 1, 1)), None),
    "Handling 1.6 times as long from the year before": (changed("settlement", 1.6, date(2022, 1, 1)), None),
    "Standard reserves and a heavy tail": (HARD, None),
    "The same, with case reserves × 1.35": (changed("reserving", 1.35, **HARD), None),
    "The same, with handling 1.6 times as long": (changed("settlement", 1.6, **HARD), None),
    "Every open reserve × 1.3 on 30 September": ({}, lambda book: book.revalued(MARKED, 1.3, 1)),
    "True cost of open and new claims +30% on 30 September": (
        {},
        lambda book: book.revalued(MARKED, 1.3, 1.3),
    ),
    "True cost of open and new claims −25% on 30 September": (
        {},
        lambda book: book.revalued(MARKED, 0.75, 0.75),
    ),
    "True severity +25%": (changed("severity", 1.25), None),
    "True severity +25%, with standard reserves": (changed("severity", 1.25, standard_reserves=0.5), None),
}
SIMULATED = {
    "Book": TEXT,
    "Plain chain ladder": "+.1%",
    "Our ultimate": "+.1%",
    "Its standard deviation": ".1%",
    "Range holds": ".0%",
    "Next year's coverage": ".1%",
    "Development alert": ".0%",
    "Pricing alert": ".0%",
}


def plain_chain_ladder(known):
    """The newest year's ultimate from a yearly incurred triangle, with no tail."""
    years = known.accident_years
    cells = np.full((len(years), len(years)), np.nan)
    for valued, year in enumerate(years):
        claims = known.rewind(date(year, 12, 31)).latest
        origin = claims["accident_date"].dt.year().to_numpy() - years[0]
        totals = np.bincount(origin, claims["incurred"].to_numpy(), valued + 1)
        cells[range(valued + 1), range(valued, -1, -1)] = totals
    return chain_ladder(Triangle(tuple(map(str, years)), tuple(range(len(years))), cells)).ultimates[-1]


def alerts(known, development):
    """Whether there is a development alert, and whether there is one that would change prices."""
    findings = detect_drift(
        known,
        DriftSettings(),
        trained_through=date(known.accident_years[1], 12, 31),
        segments=plain_segments(known.features),
        table=ActualExpected(known, development),
    ).findings
    kinds = {finding.kind for finding in findings if finding.status == "fail"}
    return "development" in kinds, bool(kinds & {"frequency", "severity", "cost"})


def next_years_coverage(book, known, development):
    use = month_end(known.as_of, 6)
    targets, _ = develop_targets(known, development, development.settings, [YEAR], trend_to=use)
    calibration = calibrate_book(known, targets, IntervalSettings())
    claims = book.accidents.filter(pl.col("accident_date").dt.year() == YEAR + 1)
    later, cover = book.experience(date(YEAR + 1, 12, 31)), claims["cover"]
    bounds = calibration.intervals(later.covers[cover], "severity", features=later.features[cover])
    return claims["ultimate"].is_between(bounds["lower"], bounds["upper"]).mean()


def simulated_book(case, policies, seed):
    settings, alter = CASES[case]
    book = simulate(Scenario(policies, years=8, **settings), seed)
    return alter(book) if alter else book


def measure(book):
    known = book.experience(date(YEAR, 12, 31))
    development, truth = develop_book(known), book.true_targets([YEAR]).claims["amount"].sum()
    year = development.result().years[-1]
    return (
        plain_chain_ladder(known) / truth - 1,
        year.ultimate / truth - 1,
        year.lower <= truth <= year.upper,
        next_years_coverage(book, known, development),
        *alerts(known, development),
    )


def simulated_row(case, policies, seeds):
    runs = np.array([measure(simulated_book(case, policies, seed)) for seed in seeds])
    plain, ours, *rest = runs.mean(axis=0)
    return [case, plain, ours, runs[:, 1].std(), *rest]


def run(smoke: bool) -> list[Table]:
    policies, seeds = (2_000, range(1)) if smoke else (60_000, range(100, 110))
    return [Table("simulated", SIMULATED, [simulated_row(case, policies, seeds) for case in CASES])]
