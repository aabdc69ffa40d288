"""How many stable simulated books raise any drift alert in twelve monthly runs?"""

import sys
from datetime import date

from benchmarks.runner.table import Table
from benchmarks.support.drifting import END, TAILS, book, monitor

ALARMS = {"Policies a year": ",d", "Seed": "d", "Short tail": "d", "Long tail": "d", "All 200": ".1%"}


def alarms(policies, tail, seed, first_run):
    months = monitor(book(policies, tail, seed), first_run)
    raised = {key: finding for alerts in months for key, finding in alerts.items()}
    for finding in raised.values():  # so that a false alarm can be looked into
        print(policies, tail, seed, finding.message, file=sys.stderr)
    return bool(raised)


def run(smoke: bool) -> list[Table]:
    first_seeds = {3_000: 0} if smoke else {10_000: 40_000, 100_000: 30_000}
    books, first_run = (1, END) if smoke else (100, date(2021, 1, 1))
    rows = []
    for policies, first in first_seeds.items():
        counts = [
            sum(alarms(policies, tail, 2 * seed + n, first_run) for seed in range(first, first + books))
            for n, tail in enumerate(TAILS)
        ]
        rows.append([policies, first, *counts, sum(counts) / (2 * books)])
    return [Table("alarms", ALARMS, rows)]
