"""A run's advice for a book in memory, with nothing stored."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from insurance_monitor.checks.drift import DriftResult, detect_drift
from insurance_monitor.checks.drift.banded_segments import segments_for
from insurance_monitor.checks.events.apart import set_apart
from insurance_monitor.checks.events.results import Events
from insurance_monitor.checks.model_changes.listing import list_changes
from insurance_monitor.checks.model_changes.results import ModelResult
from insurance_monitor.config.book import BookSettings
from insurance_monitor.development import ActualExpected
from insurance_monitor.experience import Experience
from insurance_monitor.findings import Finding
from insurance_monitor.indication.answer import indicate
from insurance_monitor.indication.results import Indication
from insurance_monitor.models.history import ModelHistory


class Advised(NamedTuple):
    """``table`` leaves out the ``events``."""

    indication: Indication
    drift: DriftResult
    findings: list[Finding]
    events: Events
    table: ActualExpected
    model: ModelResult
    segments: Mapping[str, pl.Series]


def advise(
    book: Experience,
    history: ModelHistory,
    settings: BookSettings,
    open_alerts: Sequence[Finding] = (),
    segments: Mapping[str, pl.Series] | None = None,
) -> Advised:
    """``book`` has the current model's predictions. It takes the same steps as a run, but for the intervals."""
    events, table = set_apart(book, settings.development, settings.events, settings.drift.event_load)
    model = list_changes(table, history)
    segments = segments or segments_for(table.experience, settings, history.versions[0].trained_through)
    drift, findings = detect_drift(
        table.experience,
        settings.drift,
        trained_through=settings.model.trained_through,
        segments=segments,
        open_alerts=open_alerts,
        currency=settings.currency,
        line=settings.line,
        table=table,
        history=history,
        model=model,
        events=events,
    )
    return Advised(
        indicate(drift, table, events, book, settings.drift), drift, findings, events, table, model, segments
    )
