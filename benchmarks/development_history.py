"""How far off is the latest year's ultimate when a simulated long-tail book has little history?"""

from datetime import date

import numpy as np

from benchmarks.runner.table import Table
from insurance_monitor.development import develop_book
from insurance_monitor.report.wording.development import development_findings
from insurance_monitor.simulation import Scenario, simulate

YEARS = (2020, 2021, 2022, 2023)
ERRORS = {
    "Years of history": "d",
    "Mean error": "+.0%",
    "Its standard deviation": ".0%",
    "Range holds": ".0%",
    "Warned": ".0%",
}


def measure(book, year):
    development = develop_book(book.experience(date(year, 12, 31)))
    latest, truth = development.result().years[-1], book.true_targets([year]).claims["amount"].sum()
    warned = any(finding.check == "tail" for finding in development_findings(development))
    return latest.ultimate / truth - 1, latest.lower <= truth <= latest.upper, warned


def run(smoke: bool) -> list[Table]:
    policies, count = (5_000, 1) if smoke else (40_000, 40)
    books = (simulate(Scenario(policies, first_year=YEARS[0], years=4), 100 + n) for n in range(count))
    runs = np.array([[measure(book, year) for year in YEARS] for book in books])
    rows = [
        [years, error.mean(), error.std(), held.mean(), warned.mean()]
        for years, (error, held, warned) in enumerate(runs.transpose(1, 2, 0), 1)
    ]
    return [Table("errors", ERRORS, rows)]
