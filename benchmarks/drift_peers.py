"""One run of each tool on the same simulated books.

The run is on 31 December, eight months after any drift began, with each tool's default thresholds.
insurance-monitoring alarms when the year's actual against expected is red, which is when it says to recalibrate.
It is given reported claim counts, and then counts scaled by the share reported at the same age a year earlier.
Evidently alarms when any feature of the year's new policies has drifted from the year before.
"""

import os
import warnings
from datetime import date

import numpy as np
import polars as pl

from benchmarks.runner.table import TEXT, Table
from benchmarks.support.drifting import CASES, END, TAILS, book, monitor
from rigs.absent import need_libraries

ALARMS = {
    "Book": TEXT,
    "Tail": TEXT,
    "This monitor, with the right alert": "d",
    "insurance-monitoring": "d",
    "The same, with counts developed": "d",
    "Evidently": "d",
}
YEAR_BEFORE = date(END.year - 1, 12, 31)


def accident_year(known, year):
    units = known.units([year])
    claims = known.claims.filter(pl.col("accident_date").dt.year() == year)
    counts = np.bincount(claims["cover"], minlength=known.covers.height)[units["cover"]]
    return (
        counts * 1.0,
        known.covers["frequency"].gather(units["cover"]).to_numpy(),
        units["exposure"].to_numpy(),
    )


def monitoring_acts(known, develop):
    from insurance_monitoring import MonitoringThresholds, ae_ratio

    counts, rate, exposure = accident_year(known, END.year)
    if develop:
        now, then = (
            accident_year(each, END.year - 1)[0].sum() for each in (known, known.rewind(YEAR_BEFORE))
        )
        counts *= now / then
    return MonitoringThresholds().ae_ratio.classify(ae_ratio(counts, rate, exposure)) == "red"


def evidently_flags(known):
    os.environ["DO_NOT_TRACK"] = "1"
    from evidently import Report
    from evidently.presets import DataDriftPreset

    year = known.covers["start_date"].dt.year()
    before, now = (known.features.filter(year == each).to_pandas() for each in (END.year - 1, END.year))
    return Report([DataDriftPreset()]).run(now, before).dict()["metrics"][0]["value"]["count"] > 0


def alarms(known, case):
    alerts = next(monitor(known, END))
    with warnings.catch_warnings(action="ignore"):
        peers = monitoring_acts(known, False), monitoring_acts(known, True), evidently_flags(known)
    return [case.alert in alerts if case else bool(alerts), *peers]


def run(smoke: bool) -> list[Table]:
    need_libraries("insurance_monitoring")
    policies, books = (2_000, 1) if smoke else (100_000, 3)
    cases = list(({"Stable (any alert)": None} | CASES).items())
    rows = [
        [
            title,
            tail,
            *np.sum([alarms(book(policies, tail, seed, case), case) for seed in range(books)], axis=0),
        ]
        for title, case in cases[: 2 if smoke else None]
        for tail in TAILS
    ]
    return [Table("alarms", ALARMS, rows)]
