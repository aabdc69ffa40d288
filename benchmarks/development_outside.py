"""The newest year's ultimate at 12 months, against its outcome, on claim histories that others made."""

from datetime import date

import numpy as np

from benchmarks.development_handling import alerts, plain_chain_ladder
from benchmarks.runner.table import TEXT, Table
from insurance_monitor.development import develop_book
from rigs.histories import outside_histories

ERRORS = {
    "History": TEXT,
    "Year ends": "d",
    "Plain chain ladder": ".1%",
    "Ours": ".1%",
    "Range holds": ".0%",
    "Development alerts": "d",
    "Pricing alerts": "d",
}


def measure(history, year):
    known, truth = history.book.rewind(date(year, 12, 31)), history.outcome(year)
    development = develop_book(known)
    newest = development.result().years[-1]
    errors = (abs(estimate / truth - 1) for estimate in (plain_chain_ladder(known), newest.ultimate))
    return *errors, newest.lower <= truth <= newest.upper, *alerts(known, development)


def row(name, runs):
    runs = np.array(runs)
    return [name, len(runs), *runs[:, :3].mean(axis=0), *runs[:, 3:].sum(axis=0).astype(int)]


def run(smoke: bool) -> list[Table]:
    runs = {
        name + " (stationary)" * history.stationary: [
            measure(history, year) for year in history.years[: 1 if smoke else None]
        ]
        for name, history in outside_histories().items()
    }
    runs["All"] = [each for history in runs.values() for each in history]
    return [Table("errors", ERRORS, [row(name, each) for name, each in runs.items()])]
