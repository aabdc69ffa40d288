"""The one result type of every check. Alerts, the report and the ledger all read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal["pass", "warn", "fail", "too_little_data"]
Kind = Literal[
    "data_quality",
    "leakage",
    "coverage",
    "frequency",
    "severity",
    "cost",
    "ranking",
    "mix",
    "development",
    "premium",
    "overdue",
]


@dataclass(frozen=True)
class Advice:
    """What to do about a finding. ``change`` is the share by which to rebase, or to rebase until a refit."""

    action: Literal["watch", "check_data", "rebase", "refit"]
    change: float | None = None


@dataclass(frozen=True)
class Finding:
    """What one check concluded.

    A failure opens the alert ``(kind, segment)``; a pass for the same pair, with no failure beside it,
    resolves it. ``model`` names the model that it concerns. Nothing here may hold a policyholder's row or identifier.
    """

    kind: Kind
    check: str
    status: Status
    message: str
    segment: str | None = None
    action: str = ""
    figures: Mapping[str, Any] = field(default_factory=dict)
    advice: Advice | None = None
    model: str | None = None

    @property
    def blocks(self) -> bool:
        """Bad data and leaks stop a run. Drift only alerts."""
        return self.status == "fail" and self.kind in ("data_quality", "leakage")
