"""All that a run is given. It is fixed before the first computation, so that the run can be replayed."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any

from insurance_monitor.config.book import BookSettings
from insurance_monitor.findings import Finding
from insurance_monitor.models.versions import Version

FORMAT = 2


@dataclass(frozen=True)
class IssuedTerm:
    """A stored calibration, in force from a date. It no longer ``stands`` once revoked or its month restated."""

    effective_from: date
    file: str | None
    stands: bool
    made_on: date = date.max


@dataclass(frozen=True)
class Prior:
    """What earlier runs left. Results, inputs and calibrations are named as stored objects.

    Attributes:
        result: The last completed month's.
        superseded: The result of this month's earlier version.
        calibrations: What earlier months put in force, in the order in which that was recorded.
        in_force: The calibration in force when the run began, and the inputs of the run that made it.
        is_past: Whether a later month stands.
        is_new_month: Whether no month from this one on has ever been completed.
    """

    result: str | None
    superseded: str | None
    open_alerts: list[Finding]
    calibrations: list[IssuedTerm]
    in_force: tuple[str, str] | None = None
    is_past: bool = False
    is_new_month: bool = True


@dataclass(frozen=True)
class SetAside:
    reason: str
    rows: int
    amount: float | None


@dataclass(frozen=True)
class TableAccount:
    """Rows and control totals of one extract: read = used + set aside."""

    table: str
    measure: str
    read: int
    used: int
    set_aside: int
    amount_read: float
    amount_used: float
    amount_set_aside: float
    reasons: list[SetAside]
    filtered_out: int
    later: int
    premium: dict[str, float] | None = None  # written: read, used and set aside
    uncovered: int = 0  # policies without this peril's cover


@dataclass(frozen=True)
class RunInputs:
    """``code`` is a hash of this package's source, and ``libraries`` holds its release among the others.

    Attributes:
        models: The stored object of each model file, by its name in the book file.
        versions: The models that have priced the book, oldest first.
        retired: The stored predictions, made at sale, of the versions that the book file no longer names.
        row_hashes: Each stored period by a hash of its rows, so that the next run need not encode it again.
        peril: Its name, in a book of several. One that could not be read has an empty snapshot, and is blocked.
    """

    run_id: str
    version: int
    as_of: date
    input_digest: str
    settings: BookSettings
    expectations: dict[str, Any]
    models: dict[str, str]
    snapshot: dict[str, Any]
    reconciliation: list[TableAccount]
    findings: list[Finding]
    set_aside: str | None
    prior: Prior
    libraries: dict[str, str]
    versions: list[Version]
    retired: str | None = None
    code: str | None = None
    trained_levels: str | None = None
    levels: dict[str, list[str]] = field(default_factory=dict)  # format 1 held them here
    row_hashes: dict[str, str] = field(default_factory=dict)
    peril: str | None = None
    format: int = FORMAT

    @property
    def release(self) -> str:
        return self.libraries["insurance-monitor"]


@dataclass(frozen=True)
class Unassigned:
    """Claims that belong to no peril, and so are in no figure. ``values`` are the commonest in the filtered columns."""

    claims: int = 0
    incurred: float | None = None
    values: list[str] = field(default_factory=list)
