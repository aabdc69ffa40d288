"""What the drift checks are told about changes to the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

import polars as pl

from insurance_monitor.arrays import Flags


class Rebased(NamedTuple):
    """The ``covers`` that a rebase by segment moved against the rest of the book."""

    measure: str
    since: date
    covers: Flags


@dataclass(frozen=True)
class Repricing:
    """Every cover already has the current model's predictions.

    Attributes:
        dates: When the model changed.
        regime_from: For each measure, the first accident that is evidence on the current model's level.
        refitted_on: For each measure, an undeclared refit, which may have seen every accident before it.
        unindexed: The predictions whose mix is watched, without any gradual index.
        changed_on: For each measure, its latest change.
        rebased: The latest rebases by segment, oldest first.
    """

    dates: Sequence[date] = ()
    regime_from: Mapping[str, date] = field(default_factory=dict)
    refitted_on: Mapping[str, date] = field(default_factory=dict)
    unindexed: pl.Series | None = None
    changed_on: Mapping[str, date] = field(default_factory=dict)
    rebased: Sequence[Rebased] = ()


def latest_for(measure: str, days: Mapping[str, date]) -> date | None:
    """Cost is frequency times severity, so it shares their changes."""
    return max(
        (day for name, day in days.items() if "cost" in (measure, name) or name == measure), default=None
    )
