"""Every change that the model has been through."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from insurance_monitor.arrays import spread_rows
from insurance_monitor.checks.model_changes.regimes import regime_start
from insurance_monitor.checks.model_changes.results import Change, ModelResult
from insurance_monitor.development import ActualExpected
from insurance_monitor.models.history import ModelHistory, Stage
from insurance_monitor.models.rate_change import LEAST_DIFFERENCE, MOST_SEGMENTS, Adjustment

ROWS, LEVELS_NAMED = 20_000, 5  # size caps


def list_changes(table: ActualExpected, history: ModelHistory) -> ModelResult:
    """``table`` is against the current model."""
    changes = [
        _change(history, measure, *pair)
        for measure, stages in history.stages.items()
        for pair in pairwise(stages)
    ]
    changes.sort(key=lambda change: change.since)
    own = [
        each
        for each in changes
        if each.origin in ("found", "rescored") and each.version == history.version.label
    ]
    # Versions of one column that were trained to one date have one identity, so the date must tell them apart.
    shared = [version.identity for version in history.versions].count(history.version.identity) > 1
    alike = [each for each in changes if shared and each.version == history.version.label]
    indexed = {name: list(index.values()) for name in history.measures if (index := history.index(name))}
    return ModelResult(
        history.version.label,
        max((each.since for each in own + alike), default=None),
        changes,
        {name: levels[-1] / levels[-13:][0] - 1 for name, levels in indexed.items()},
        {name: day for name in history.measures if (day := regime_start(table, history, name))},
        {each.measure: each.since for each in own if each.kind == "refit"},
    )


def _change(history: ModelHistory, measure: str, before: Stage, after: Stage) -> Change:
    rows = spread_rows(0, len(history.starts), ROWS)
    old, new = (history.of_stage(measure, stage, rows) for stage in (before, after))
    found, move = after.change, float(new.sum() / old.sum() - 1)
    change = (measure, after.since, after.origin, after.label)
    if found and not found.is_refit:
        return Change(
            *change,
            "segments" if found.rules else "rebase",
            move,
            found.factor - 1,
            tuple(map(_in_brief, found.rules)),
        )
    factors = len(np.unique(np.round(np.log(new / old) / LEAST_DIFFERENCE)))
    kind = (
        "rebase"
        if np.log(new / old).std() < LEAST_DIFFERENCE / 2
        else "segments"
        if factors <= MOST_SEGMENTS
        else "refit"
    )
    return Change(*change, kind, move, move * (kind == "rebase"))  # type: ignore[arg-type]


def _in_brief(rule: Adjustment) -> Adjustment:
    """Results outlive the erasure of a snapshot, so a long list of levels, such as postcodes, is only counted."""
    brief = (
        replace(each, levels=("",) * len(each.levels)) if each.levels[LEVELS_NAMED:] else each
        for each in rule.conditions
    )
    return replace(rule, conditions=tuple(brief))
