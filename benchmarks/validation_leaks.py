"""Which leaks planted in simulated books are flagged, by us and by insurance-cv, and how much noise hides one?"""

from collections import Counter

import pandas as pd

from benchmarks.runner.table import TEXT, Table
from rigs.absent import need_libraries
from rigs.leaks import TRAINED_THROUGH, Planter

NOISES = (0, 0.25, 0.5, 0.75, 1.0, 1.5)
LEAKS = {"Leak": TEXT, "Ours": "d", "insurance-cv": "d"}
CONTROLS = {"Clean controls": "d", "Flagged by us": "d", "By insurance-cv": "d"}
SENSITIVITY = {"Policies a year": ",d"} | {
    f"SD {noise:g}" if noise else "No noise": ".0%" for noise in NOISES
}


def peer_flags(case):
    """Its check is given every claim under each of its dates, with all the columns, and the line's buffer."""
    import insurance_cv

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


def planted(policies, books):
    ours, peers, controls = Counter(), Counter(), []
    for seed in range(100, 100 + books):
        planter = Planter(seed, policies)
        for name, (case, check, status) in planter.leaks().items():
            title = name + " (a warning)" * (status == "warn")
            ours[title] += case.flagged().get(check) == status
            peers[title] += peer_flags(case)
        controls += [(1, bool(case.flagged()), peer_flags(case)) for case in planter.controls().values()]
    yield Table("leaks", LEAKS, [[title, ours[title], peers[title]] for title in ours])
    yield Table("controls", CONTROLS, [map(sum, zip(*controls, strict=True))])


def blocked(policies, books):
    """The share of books in which the claim count is blocked, under each amount of noise."""
    caught = dict.fromkeys(NOISES, 0)
    for seed in range(books):
        planter = Planter(seed, policies)
        for noise in NOISES:
            case = planter.feature(planter.counts + planter.rng.normal(0, noise, planter.size))
            caught[noise] += case.flagged().get("outcome_feature") == "fail"
    return [count / books for count in caught.values()]


def run(smoke: bool) -> list[Table]:
    need_libraries("insurance_cv")
    sizes, books = ([1_000], 1) if smoke else ([100, 1_000, 10_000, 100_000], 10)
    sensitivity = Table("sensitivity", SENSITIVITY, [[size, *blocked(size, books)] for size in sizes])
    return [*(planted(1_000, 1) if smoke else planted(20_000, 20)), sensitivity]
