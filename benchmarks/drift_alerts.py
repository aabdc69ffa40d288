"""False alarms and months to alert on simulated books, in the segments that the monitor draws.

python benchmarks/drift_alerts.py stable|drifts POLICIES_A_YEAR BOOKS_OF_EACH_TAIL [FIRST_SEED]
"""

import sys
from collections import Counter
from datetime import date
from statistics import median

from insurance_monitor.checks.drift import detect_drift
from insurance_monitor.checks.drift.banded_segments import segments_for
from insurance_monitor.config.book import BookSettings
from insurance_monitor.periods import month_ends
from insurance_monitor.simulation import Drift, Scenario, simulate

TRAINED, ONSET, END = date(2018, 12, 31), date(2021, 5, 1), date(2021, 12, 31)
UNREAD = {"source": "unread.parquet"}
SETTINGS = BookSettings(
    name="simulated", policies=UNREAD, claims=UNREAD, model={"cost": "cost", "trained_through": TRAINED}
)
DRIFTS = {
    ("frequency", 1.15): ("frequency", None),
    ("severity", 1.2): ("severity", None),
    ("segment", 1.5): ("frequency", "fuel=Electric"),
    ("mix", 1.15): ("mix", "driver_age"),
    ("reporting", 3): ("development", None),
}


def monitor(whole, first, settings=SETTINGS):
    """The alerts open after each monthly run."""
    segments, alerts = segments_for(whole, settings), {}
    for as_of in month_ends(first, whole.as_of):
        known = whole.rewind(as_of)
        found = detect_drift(
            known,
            settings.drift,
            trained_through=settings.model.trained_through,
            segments={name: labels.head(known.covers.height) for name, labels in segments.items()},
            open_alerts=list(alerts.values()),
        ).findings
        passed = {(f.kind, f.segment) for f in found if f.status == "pass"}
        alerts = {key: alert for key, alert in alerts.items() if key not in passed}
        alerts |= {(f.kind, f.segment): f for f in found if f.status == "fail"}
        yield alerts


def stable(size, seeds):
    print("| Tail | Book-years | With any alert | Alerts |\n|---|---|---|---|")
    seen = {"short": [], "long": []}
    for seed in seeds:
        for n, (tail, years) in enumerate(seen.items()):
            whole = simulate(Scenario(size, years=5, tail=tail), 2 * seed + n).experience(END)
            alerts = {key: f for month in monitor(whole, date(2021, 1, 1)) for key, f in month.items()}
            years.append([kind for kind, _ in alerts])
            print(tail, seed, *(f.message for f in alerts.values()), file=sys.stderr)
    for tail, years in seen.items():
        kinds = Counter(kind for year in years for kind in year)
        print(f"| {tail} | {len(years)} | {sum(map(bool, years))} | {dict(kinds)} |")


def months_to_alert(whole, wanted, settings=SETTINGS):
    """With the other alerts raised until then."""
    others = set()
    for month, alerts in enumerate(monitor(whole, ONSET, settings), 1):
        others |= set(alerts) - {wanted}
        if wanted in alerts:
            return month, others
    return float("inf"), others


def drifts(size, seeds):
    print("| Drift | Tail | Median months | Each book | Other alerts before it |\n|---|---|---|---|---|")
    for (kind, factor), wanted in DRIFTS.items():
        for tail in ("short", "long"):
            scenario = Scenario(size, years=5, tail=tail, drifts=(Drift(kind, ONSET, factor),))
            found = [months_to_alert(simulate(scenario, seed).experience(END), wanted) for seed in seeds]
            months, others = [month for month, _ in found], [key for _, keys in found for key in keys]
            print(f"| {kind} × {factor} | {tail} | {median(months)} | {months} | {others} |", flush=True)


if __name__ == "__main__":
    size, books, first_seed = map(int, [*sys.argv[2:], 0][:3])
    {"stable": stable, "drifts": drifts}[sys.argv[1]](size, range(first_seed, first_seed + books))
