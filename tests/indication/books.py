"""Simulated books, and the advice on them."""

from datetime import date
from functools import cache

from insurance_monitor.checks.drift import plain_segments
from insurance_monitor.config.book import BookSettings
from insurance_monitor.models.history import ModelHistory
from insurance_monitor.pipeline.advice import advise
from insurance_monitor.simulation import Scenario, simulate

TRAINED, AS_OF = date(2018, 12, 31), date(2021, 12, 31)


@cache
def book(*drifts, tail="short", **more):
    return simulate(Scenario(10_000, years=6, frequency=0.3, tail=tail, drifts=drifts, **more), seed=2)


def advised(known, open_alerts=(), trained=TRAINED, **sections):
    model, unread = {"frequency": "f", "severity": "s", "trained_through": trained}, {"source": "unread.csv"}
    settings = BookSettings(name="motor", policies=unread, claims=unread, model=model, **sections)
    return advise(
        known, ModelHistory.of(known, trained), settings, open_alerts, plain_segments(known.features)
    )
