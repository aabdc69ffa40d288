"""Has the book moved away from its pricing model, since when, and what should be done?"""

from collections.abc import Mapping, Sequence
from datetime import date
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from insurance_monitor.checks.drift.binning import Binning, stability_index
from insurance_monitor.checks.drift.causes import MOST_SEGMENTS
from insurance_monitor.checks.drift.detect import KINDS, assess_drift
from insurance_monitor.checks.drift.repricing import Rebased, Repricing
from insurance_monitor.checks.drift.results import DriftFigures, DriftResult, DriftVerdict
from insurance_monitor.checks.drift.segments import plain_segments
from insurance_monitor.checks.events.results import Events
from insurance_monitor.checks.model_changes.listing import list_changes
from insurance_monitor.checks.model_changes.results import Change, ModelResult
from insurance_monitor.config.drift import DriftSettings
from insurance_monitor.development import ActualExpected
from insurance_monitor.documents import from_json
from insurance_monitor.experience import Experience
from insurance_monitor.findings import Finding
from insurance_monitor.models.history import ModelHistory
from insurance_monitor.models.rate_change import LEAST_DIFFERENCE

__all__ = ["Binning", "DriftResult", "detect_drift", "plain_segments", "stability_index"]


class WordedDrift(NamedTuple):
    figures: DriftResult
    findings: list[Finding]


def detect_drift(
    experience: Experience,
    settings: DriftSettings,
    *,
    trained_through: date,
    segments: Mapping[str, pl.Series],
    open_alerts: Sequence[Finding] = (),
    currency: str = "",
    line: str = "other",
    table: ActualExpected | None = None,
    history: ModelHistory | None = None,
    model: ModelResult | None = None,
    events: Events | None = None,
) -> WordedDrift:
    """Judges a book against its model, and has the report word the verdicts.

    Args:
        open_alerts: The last failing finding of each alert that is still open.
        line: The book's. Claims on homes are taken to swing more with the weather.
        table: The book's A/E table against the current model. Without it, predictions are taken as made at
            sale and are on-levelled, events are set apart, and claims are developed on the default selections.
        history: The models that have priced the book, if ``table`` is given.
        model: Their changes, if those are already listed.
        events: Those that ``table`` leaves out.
    """
    from insurance_monitor.checks.events.apart import set_apart
    from insurance_monitor.report.wording.drift import drift_findings

    alerts = [
        DriftVerdict(
            each.kind,
            each.check,
            each.status,
            each.segment,
            from_json(DriftFigures, each.figures),
            each.advice,
        )
        for each in open_alerts
        if each.kind in KINDS
    ]
    history = history or ModelHistory.of(experience, trained_through)
    if table is None:
        experience = (
            experience.with_predictions(history.predictions()) if history.change_dates else experience
        )
        events, table = set_apart(experience, load=settings.event_load)
    model, ranked = model or list_changes(table, history), history.measures[0]
    unindexed = history.unindexed(ranked, table.experience.covers[ranked])
    changed_on = {each.measure: each.since for each in model.changes}
    by_segment = [each for each in model.changes if each.kind == "segments"][-MOST_SEGMENTS:]
    repricing = Repricing(
        history.change_dates,
        model.regime_from,
        model.refitted_on,
        unindexed,
        changed_on,
        [_rebased(history, each) for each in by_segment],
    )
    result = assess_drift(
        table, settings, trained_through, segments, alerts, repricing, events.loads if events else {}, line
    )
    return WordedDrift(result, drift_findings(result, currency))


def _rebased(history: ModelHistory, change: Change) -> Rebased:
    stages = next(pair for pair in pairwise(history.stages[change.measure]) if pair[1].since == change.since)
    old, new = (history.of_stage(change.measure, stage) for stage in stages)
    moves = np.log(new / old)
    return Rebased(change.measure, change.since, np.abs(moves - np.median(moves)) > LEAST_DIFFERENCE)
