"""Which planted leaks and honest look-alikes are flagged, by us and by insurance-cv.

python -m benchmarks.validation_leaks [BOOKS]
"""

import sys
from collections import Counter

import insurance_cv
import pandas as pd

from tests.leakage.planted import TRAINED_THROUGH, Planter


def peer_flags(case):
    """Its check is given every claim under each of its dates, with all the columns, and the line's buffer."""
    book, year = case.experience, case.given.get("calibration_years", [2025])[0]
    claims = book.claims.with_row_index("claim").hstack(book.features[book.claims["cover"]])
    claims = claims.hstack(book.covers.select("frequency")[book.claims["cover"]])
    first_dates = case.given.get("first_accident_dates", claims["accident_date"])
    rows = claims.vstack(claims.with_columns(accident_date=first_dates)).unique(["claim", "accident_date"])
    periods = (
        "2020-01-01",
        case.given.get("trained_through", TRAINED_THROUGH),
        f"{year}-01-01",
        f"{year}-12-31",
    )
    try:
        split = insurance_cv.TemporalSplit(
            "accident_date", *map(pd.Timestamp, periods), 0 if book.final else 12
        )
    except ValueError:  # it refuses to build an overlapping split
        return True
    return any(insurance_cv.temporal_leakage_check([split], rows, "accident_date").values())


def main(books=20):
    ours, peers, kinds = Counter(), Counter(), {}
    for seed in range(100, 100 + books):
        planter = Planter(seed, policies_per_year=20_000)
        for name, (case, check, status) in planter.leaks().items():
            kinds[name] = "leak, blocks" if status == "fail" else "leak, warns"
            ours[name] += case.flagged().get(check) == status
            peers[name] += peer_flags(case)
        for name, case in planter.controls().items():
            kinds[name] = "clean"
            ours[name] += bool(case.flagged())
            peers[name] += peer_flags(case)
    print(f"| Case | Truth | Flagged, of {books} | By insurance-cv |\n|---|---|---|---|")
    for name, kind in kinds.items():
        print(f"| {name} | {kind} | {ours[name]} | {peers[name]} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
