"""False alarms and months to alert on simulated books: python benchmarks/drift_alerts.py stable|drifts SIZE BOOKS"""

import sys
from collections import Counter
from datetime import date
from statistics import median

from insurance_monitor.checks.drift import detect_drift, plain_segments
from insurance_monitor.config.drift import DriftSettings
from insurance_monitor.periods import month_ends
from insurance_monitor.simulation import Drift, Scenario, simulate

TRAINED, ONSET, END = date(2018, 12, 31), date(2021, 5, 1), date(2021, 12, 31)
DRIFTS = {
    ("frequency", 1.15): ("frequency", None),
    ("severity", 1.2): ("severity", None),
    ("segment", 1.5): ("frequency", "fuel=Electric"),
    ("mix", 1.15): ("mix", "driver_age"),
    ("reporting", 3): ("development", None),
}


def monitor(book, first):
    """The alerts open after each monthly run."""
    whole, alerts = book.experience(END), {}
    segments = plain_segments(whole.features)
    for as_of in month_ends(first, END):
        known = whole.rewind(as_of)
        bands = {name: labels.head(known.covers.height) for name, labels in segments.items()}
        found = detect_drift(
            known, DriftSettings(), trained_through=TRAINED, segments=bands, open_alerts=list(alerts.values())
        ).findings
        passed = {(f.kind, f.segment) for f in found if f.status == "pass"}
        alerts = {key: alert for key, alert in alerts.items() if key not in passed}
        alerts |= {(f.kind, f.segment): f for f in found if f.status == "fail"}
        yield set(alerts)


def stable(size, books):
    print("| Tail | Book-years | With any alert | Alerts |\n|---|---|---|---|")
    for tail in ("short", "long"):
        scenario = Scenario(size, years=5, tail=tail)
        seeds = range(books) if tail == "short" else range(books, 2 * books)
        seen = [set().union(*monitor(simulate(scenario, seed), date(2021, 1, 1))) for seed in seeds]
        kinds = Counter(kind for alerts in seen for kind, _ in alerts)
        print(f"| {tail} | {books} | {sum(map(bool, seen))} | {dict(kinds)} |", flush=True)


def drifts(size, books):
    print("| Drift | Tail | Median months | Each book | Other alerts before it |\n|---|---|---|---|---|")
    for (kind, factor), wanted in DRIFTS.items():
        for tail in ("short", "long"):
            scenario = Scenario(size, years=5, tail=tail, drifts=(Drift(kind, ONSET, factor),))
            months, others = [], set()
            for seed in range(books):
                months.append(float("inf"))
                for month, alerts in enumerate(monitor(simulate(scenario, seed), ONSET), 1):
                    others |= alerts - {wanted}
                    if wanted in alerts:
                        months[-1] = month
                        break
            print(
                f"| {kind} × {factor} | {tail} | {median(months)} | {months} | {others or ''} |", flush=True
            )


if __name__ == "__main__":
    {"stable": stable, "drifts": drifts}[sys.argv[1]](int(sys.argv[2]), int(sys.argv[3]))
