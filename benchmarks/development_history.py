"""How far off is the latest year's ultimate when a long-tail book has little history?

Usage: python benchmarks/development_history.py
"""

from datetime import date

import numpy as np

from insurance_monitor.development import develop_book
from insurance_monitor.simulation import Scenario, simulate

YEARS = (2020, 2021, 2022, 2023)


def measure(book, year):
    development = develop_book(book.experience(date(year, 12, 31)))
    latest, truth = development.figures()["years"][-1], book.true_targets([year]).claims["amount"].sum()
    warned = any(finding.check == "tail" for finding in development.findings)
    return latest["ultimate"] / truth - 1, latest["lower"] <= truth <= latest["upper"], warned


if __name__ == "__main__":
    books = (simulate(Scenario(40_000, first_year=YEARS[0], years=4), seed) for seed in range(100, 140))
    runs = np.array([[measure(book, year) for year in YEARS] for book in books])
    print(
        "| Years of history | Mean error | Its standard deviation | Range holds | Warned |\n"
        + "|---" * 5
        + "|"
    )
    for years, (error, held, warned) in enumerate(runs.transpose(1, 2, 0), 1):
        print(
            f"| {years} | {error.mean():+.0%} | {error.std():.0%} | {held.mean():.0%} | {warned.mean():.0%} |"
        )
