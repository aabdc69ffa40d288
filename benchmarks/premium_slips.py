"""How soon do slipping premiums alert on simulated books, and how often does a stable book raise a premium alert?"""

from datetime import date

import numpy as np

from benchmarks.runner.table import TEXT, Table
from rigs.discounts import PRICING, months_with_an_alert

BOOKS = {
    "Premiums": TEXT,
    "Policies a year": ",d",
    "Books": "d",
    "With an alert in a year": ".0%",
    "Median months": ".0f",
}


def run(smoke: bool) -> list[Table]:
    rows = []
    for name in PRICING:
        for policies in (3_000,) if smoke else (3_000, 30_000):
            books = 1 if smoke else 100 if policies < 10_000 else 20
            found = [months_with_an_alert(name, policies, seed, date(2025, 12, 31)) for seed in range(books)]
            firsts = [min(months) for months in found if months]
            rows.append([name, policies, books, len(firsts) / books, np.median(firsts) if firsts else None])
    return [Table("books", BOOKS, rows)]
