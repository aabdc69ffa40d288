"""Simulated books that drift, and the monthly drift checks on them in the segments that the monitor draws."""

from datetime import date
from typing import NamedTuple

from benchmarks.support.settings import in_memory
from insurance_monitor.checks.drift import detect_drift
from insurance_monitor.checks.drift.banded_segments import segments_for
from insurance_monitor.periods import month_ends
from insurance_monitor.simulation import Drift, Scenario, simulate

TRAINED, ONSET, END = date(2018, 12, 31), date(2021, 5, 1), date(2021, 12, 31)
TAILS = ("short", "long")
SETTINGS = in_memory(frequency="frequency", severity="severity", trained_through=TRAINED)


class Case(NamedTuple):
    """``alert`` is the kind and segment of the alert that the drift should raise."""

    drift: Drift
    alert: tuple[str, str | None]


CASES = {
    "Frequency +15%": Case(Drift("frequency", ONSET, 1.15), ("frequency", None)),
    "Severity +20%": Case(Drift("severity", ONSET, 1.2), ("severity", None)),
    "Frequency +50% in a 12% segment, named": Case(
        Drift("segment", ONSET, 1.5), ("frequency", "fuel=Electric")
    ),
    "15% more young drivers": Case(Drift("mix", ONSET, 1.15), ("mix", "driver_age")),
    "Reporting three times slower": Case(Drift("reporting", ONSET, 3), ("development", None)),
}


def book(policies, tail, seed, case=None):
    drifts = (case.drift,) if case else ()
    return simulate(Scenario(policies, years=5, tail=tail, drifts=drifts), seed).experience(END)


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
