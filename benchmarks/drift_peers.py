"""One run of each tool on the same simulated books: python benchmarks/drift_peers.py POLICIES_A_YEAR BOOKS

The run is on 31 December, eight months after any drift began, with each tool's default thresholds.
insurance-monitoring alarms when the year's actual against expected is red, which is when it says to recalibrate.
It is given reported claim counts, and then counts scaled by the share reported at the same age a year earlier.
Evidently alarms when any feature of the year's new policies has drifted from the year before.
"""

import os
import sys
import warnings
from datetime import date

os.environ["DO_NOT_TRACK"] = "1"
warnings.simplefilter("ignore")

import numpy as np  # noqa: E402
import polars as pl  # noqa: E402
from drift_alerts import DRIFTS, END, ONSET, monitor  # noqa: E402
from evidently import Report  # noqa: E402
from evidently.presets import DataDriftPreset  # noqa: E402
from insurance_monitoring import MonitoringThresholds, ae_ratio  # noqa: E402

from insurance_monitor.simulation import Drift, Scenario, simulate  # noqa: E402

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
    counts, rate, exposure = accident_year(known, END.year)
    if develop:
        now, then = (
            accident_year(each, END.year - 1)[0].sum() for each in (known, known.rewind(YEAR_BEFORE))
        )
        counts *= now / then
    return MonitoringThresholds().ae_ratio.classify(ae_ratio(counts, rate, exposure)) == "red"


def evidently_flags(known):
    year = known.covers["start_date"].dt.year()
    before, now = (known.features.filter(year == each).to_pandas() for each in (END.year - 1, END.year))
    return Report([DataDriftPreset()]).run(now, before).dict()["metrics"][0]["value"]["count"] > 0


if __name__ == "__main__":
    size, books = map(int, sys.argv[1:])
    print("| BookSettings | Tail | This monitor | insurance-monitoring | with counts developed | Evidently |")
    print("|---|---|---|---|---|---|")
    for drift, wanted in {None: None, **DRIFTS}.items():
        for tail in ("short", "long"):
            scenario = Scenario(
                size, years=5, tail=tail, drifts=(Drift(drift[0], ONSET, drift[1]),) if drift else ()
            )
            alarms = np.zeros(4, int)
            for seed in range(books):
                known = simulate(scenario, seed).experience(END)
                alerts = next(monitor(known, END))
                peers = monitoring_acts(known, False), monitoring_acts(known, True), evidently_flags(known)
                alarms += [wanted in alerts if wanted else bool(alerts), *peers]
            name = f"{drift[0]} × {drift[1]}" if drift else "stable"
            print(f"| {name} | {tail} | " + " | ".join(map(str, alarms)) + " |", flush=True)
