"""Simulated books that drift, and the monthly drift checks on them in the segments that the monitor draws."""

from datetime import date
from typing import NamedTuple

from benchmarks.support.settings import in_memory
from insurance_monitor.checks.drift.banded_segments import segments_for
from insurance_monitor.governance.alerts.lifecycle import still_open
from insurance_monitor.models.history import ModelHistory
from insurance_monitor.periods import month_ends
from insurance_monitor.pipeline.advice import advise
from insurance_monitor.simulation import Drift, Scenario, simulate

TRAINED, ONSET, END = date(2018, 12, 31), date(2021, 5, 1), date(2021, 12, 31)
TAILS = ("short", "long")
SETTINGS = in_memory(frequency="frequency", severity="severity", trained_through=TRAINED)


class Case(NamedTuple):
    """``alert`` is the kind and segment of the alert that the drift should raise."""

    drift: Drift
    alert: tuple[str, str | None]
    scenario: tuple = ()


CASES = {
    "Frequency +15%": Case(Drift("frequency", ONSET, 1.15), ("frequency", None)),
    "Severity +20%": Case(Drift("severity", ONSET, 1.2), ("severity", None)),
    "Severity +20%, of which first estimates show half": Case(
        Drift("severity", ONSET, 1.2), ("severity", None), (("estimate_lag", 0.5),)
    ),
    "Frequency −25%": Case(Drift("frequency", ONSET, 0.75), ("frequency", None)),
    "Frequency +50% in a 12% segment, named": Case(
        Drift("segment", ONSET, 1.5), ("frequency", "fuel=Electric")
    ),
    "15% more young drivers": Case(Drift("mix", ONSET, 1.15), ("mix", "driver_age")),
    "Reporting three times slower": Case(Drift("reporting", ONSET, 3), ("development", None)),
}


def book(policies, tail, seed, case=None):
    more = {"drifts": (case.drift,), **dict(case.scenario)} if case else {}
    return simulate(Scenario(policies, years=5, tail=tail, **more), seed).experience(END)


def advice(whole, first, settings=SETTINGS, last=None):
    """What each monthly run finds in a book with one frozen model, and the alerts that it leaves open."""
    segments, alerts = segments_for(whole, settings), []
    history = ModelHistory.of(whole, settings.model.trained_through)
    for as_of in month_ends(first, last or whole.as_of):
        known = whole.rewind(as_of)
        advised = advise(
            known,
            history,
            settings,
            alerts,
            {name: each.head(known.covers.height) for name, each in segments.items()},
        )
        alerts = still_open(alerts, advised.findings)
        yield advised, {(each.kind, each.segment): each for each in alerts}


def monitor(whole, first, settings=SETTINGS):
    return (alerts for _, alerts in advice(whole, first, settings))
