"""How many stable books raise any drift or coverage alert in twelve monthly runs?

Intervals are calibrated at the end of the year before, and judged each month. Even seeds have a short tail and odd
ones a long one.
"""

import sys
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl

from benchmarks.runner.table import TEXT, Table
from benchmarks.support.drifting import END, SETTINGS, TAILS, advice
from benchmarks.support.settings import in_memory
from insurance_monitor.conformal import calibrate_book, judge
from insurance_monitor.conformal.judgement import shared_swing
from insurance_monitor.development import develop_targets
from insurance_monitor.periods import month_end
from insurance_monitor.report.wording.coverage import coverage_findings
from insurance_monitor.simulation import Scenario, simulate, storm
from rigs.histories import outside_histories

STORMS_A_YEAR, STORM_SHARE = 0.7, 0.12
BOOKS = {
    "A 10% season and 2% monthly noise": {},
    "Storms, priced at their long-run cost": {"drifts": ()},
    "Weather of 5% that halves in three months": {"weather": 0.05},
    "Pareto claim sizes of index 1.8": {"pareto_index": 1.8},
    "Growth of 30% a year": {"growth": 0.3},
    "No case reserves": {"case_reserves": False},
}
ALARMS = {
    "Book": TEXT,
    "Book-years": "d",
    "With a drift alert": "d",
    "With a coverage alert": "d",
    "With any": ".1%",
}


def stable_book(title, policies, seed):
    scenario, rng = (
        Scenario(policies, years=5, tail=TAILS[seed % 2], **BOOKS[title]),
        np.random.default_rng(seed),
    )
    if "drifts" not in BOOKS[title]:
        return simulate(scenario, seed).experience(END)
    begins = np.sort(rng.choice(5 * 36, rng.poisson(5 * STORMS_A_YEAR), replace=False)) * 10
    storms = tuple(
        storm(date(2017, 1, 1) + timedelta(int(day)), rng.exponential(STORM_SHARE)) for day in begins
    )
    book = simulate(replace(scenario, drifts=storms), seed).experience(END)
    return replace(
        book, covers=book.covers.with_columns(pl.col("frequency", "cost") * (1 + STORMS_A_YEAR * STORM_SHARE))
    )


def alerts_in(whole, year, settings=SETTINGS, months=12):
    """Every alert that the runs of that year raise. Those of the run before it count too."""
    calibration, raised = None, {}
    for advised, alerts in advice(
        whole, date(year - 1, 12, 31), settings, month_end(date(year - 1, 12, 31), months)
    ):
        book, developed = advised.table.experience, (advised.table.development, settings.development)
        raised |= alerts
        if calibration is None:
            targets, _ = develop_targets(book, *developed, [year - 1], trend_to=month_end(book.as_of, 6))
            calibration = calibrate_book(book, targets, settings.intervals)
            continue
        targets, _ = develop_targets(book, *developed, [year], trend_to=None, seed=book.as_of.toordinal())
        swing = shared_swing(developed[0], year, advised.events.weather)
        judged = judge(
            calibration, book, targets, settings.intervals, segments=advised.segments, season=swing
        )
        raised |= {
            (each.kind, each.segment): each for each in coverage_findings(judged) if each.status == "fail"
        }
    return list(raised.values())


def counted(title, years):
    kinds = []
    for name, alerts in years:
        kinds.append({each.kind == "coverage" for each in alerts})
        for each in alerts:  # so that a false alarm can be looked into
            print(title, name, each.figures.get("z"), each.message, file=sys.stderr, flush=True)
    return [
        title,
        len(kinds),
        sum(False in each for each in kinds),
        sum(True in each for each in kinds),
        np.mean([bool(each) for each in kinds]),
    ]


def outside():
    """Each stationary history, from its third year, with a model that is right on average."""
    for name, history in outside_histories().items():
        if history.stationary:
            settings = in_memory(
                frequency="frequency", severity="severity", trained_through=date(history.years[0] - 2, 12, 31)
            )
            book = history.book.rewind(date(history.years[-1], 12, 31))
            yield counted(name, ((year, alerts_in(book, year, settings)) for year in history.years))


def run(smoke: bool) -> list[Table]:
    policies, books, months, titles = (3_000, 1, 1, list(BOOKS)[1:2]) if smoke else (30_000, 20, 12, BOOKS)
    rows = []
    for n, title in enumerate(titles):
        seeds = range(50_000 + 100 * n, 50_000 + 100 * n + books)
        rows.append(
            counted(
                title,
                (
                    (seed, alerts_in(stable_book(title, policies, seed), END.year, months=months))
                    for seed in seeds
                ),
            )
        )
    totals = [sum(row[column] for row in rows) for column in (1, 2, 3)]
    tables = [Table("alarms", ALARMS, [*rows, ["All", *totals, np.mean([row[4] for row in rows])]])]
    return tables if smoke else [*tables, Table("outside", ALARMS, list(outside()))]
