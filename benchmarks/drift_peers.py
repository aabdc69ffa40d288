"""One run of each tool on the same simulated books: python benchmarks/drift_peers.py POLICIES_A_YEAR BOOKS

The run is on 31 December, eight months after any drift began. The peers compare that year with the one before,
with their default settings. insurance-monitoring is given reported claim counts, and then counts scaled by the
share that was reported at the same age a year earlier. Evidently is given the features of new policies.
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
from insurance_monitoring import MonitoringReport  # noqa: E402

from insurance_monitor.simulation import Drift, Scenario, simulate  # noqa: E402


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
    (before, rate_before, exposure_before), (now, rate, exposure) = (
        accident_year(known, year) for year in (END.year - 1, END.year)
    )
    if develop:
        now *= before.sum() / accident_year(known.rewind(date(END.year - 1, 12, 31)), END.year - 1)[0].sum()
    report = MonitoringReport(before, rate_before, now, rate, exposure, exposure_before, n_bootstrap=50)
    return report.recommendation in ("RECALIBRATE", "REFIT", "INVESTIGATE")


def evidently_flags(known):
    year = known.covers["start_date"].dt.year()
    before, now = (known.features.filter(year == each).to_pandas() for each in (END.year - 1, END.year))
    return Report([DataDriftPreset()]).run(now, before).dict()["metrics"][0]["value"]["count"] > 0


if __name__ == "__main__":
    size, books = map(int, sys.argv[1:])
    print("| Book | Tail | This monitor | insurance-monitoring | with counts developed | Evidently |")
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
