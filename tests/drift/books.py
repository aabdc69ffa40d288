"""Simulated books for the drift tests, and what the checks find in them."""

from dataclasses import replace
from datetime import date
from functools import cache

import polars as pl

from insurance_monitor.checks.drift import detect_drift, plain_segments
from insurance_monitor.config.drift import DriftSettings
from insurance_monitor.simulation import Drift, Scenario, simulate

TRAINED, ONSET, AS_OF = date(2018, 12, 31), date(2021, 1, 1), date(2021, 12, 31)


@cache
def book(kind=None, size=1.0, tail="short", policies=30_000, season=0.1):
    drifts = (Drift(kind, ONSET, size),) if kind else ()
    return simulate(Scenario(policies, years=6, tail=tail, season=season, drifts=drifts), seed=1)


def detect(known, open_alerts=(), trained=TRAINED, segments=None):
    return detect_drift(
        known,
        DriftSettings(),
        trained_through=trained,
        segments=plain_segments(known.features) | (segments or {}),
        open_alerts=open_alerts,
        currency="£",
    )


def failing(result):
    return {(found.kind, found.segment): found for found in result.findings if found.status == "fail"}


def statuses(result, kind, segment=None):
    return {found.status for found in result.findings if (found.kind, found.segment) == (kind, segment)}


def scaled(known, factor, written_from=date.min, name="frequency"):
    factor = pl.when(pl.col("start_date") >= written_from).then(factor).otherwise(1.0)
    return replace(known, covers=known.covers.with_columns(pl.col(name, "cost") * factor))
