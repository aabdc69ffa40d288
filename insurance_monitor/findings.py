"""The one result type of every check. Alerts, the report and the ledger all read it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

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
    "overdue",
]


@dataclass(frozen=True)
class Finding:
    """What one check concluded.

    A failure opens the alert ``(kind, segment)``; a pass for the same pair, with no failure beside it,
    resolves it. Nothing here may hold a policyholder's row or identifier.
    """

    kind: Kind
    check: str
    status: Status
    message: str
    segment: str | None = None
    action: str = ""
    figures: Mapping[str, Any] = field(default_factory=dict)

    @property
    def blocks(self) -> bool:
        """Bad data and leaks stop a run. Drift only alerts."""
        return self.status == "fail" and self.kind in ("data_quality", "leakage")

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Self:
        return cls(**document)
