"""How many months pass before a drift in a simulated book raises the right alert?"""

from math import inf
from statistics import median

from benchmarks.runner.table import TEXT, Table
from benchmarks.support.drifting import CASES, ONSET, TAILS, book, monitor

MONTHS = {"Drift": TEXT, "Short tail": "g", "Long tail": "g"}


def months_to_alert(whole, wanted):
    return next((month for month, alerts in enumerate(monitor(whole, ONSET), 1) if wanted in alerts), inf)


def run(smoke: bool) -> list[Table]:
    """A cell is empty where most books had raised no alert in eight months."""
    policies, books, titles = (3_000, 1, ["Frequency +15%"]) if smoke else (100_000, 5, CASES)

    def months(case, tail):
        return median(months_to_alert(book(policies, tail, seed, case), case.alert) for seed in range(books))

    return [
        Table(
            "months", MONTHS, [[title, *(months(CASES[title], tail) for tail in TAILS)] for title in titles]
        )
    ]
