"""Alerts open on a failure and close only on a real pass or a recorded decision."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Literal

from insurance_monitor.documents import from_json, to_json
from insurance_monitor.errors import InputError
from insurance_monitor.findings import Finding
from insurance_monitor.store import schema
from insurance_monitor.store.ledger import Ledger
from insurance_monitor.store.records import Records, Row
from insurance_monitor.store.store import Store

Identity = tuple[str, str | None]
Decision = Literal["acknowledged", "resolved", "silenced"]
CARRIED = (
    "An earlier run found this, and the figures are that run's. The alert stays open until its check passes."
)


@dataclass
class Movement:
    """The numbers of the alerts that one run opened and resolved."""

    opened: list[int] = field(default_factory=list)
    resolved: list[Row] = field(default_factory=list)

    def __add__(self, other: "Movement") -> "Movement":
        return Movement(self.opened + other.opened, self.resolved + other.resolved)


def _failures(findings: Iterable[Finding]) -> dict[Identity, Finding]:
    failures: dict[Identity, Finding] = {}
    for finding in findings:
        if finding.status == "fail":
            failures.setdefault((finding.kind, finding.segment), finding)
    return failures


def still_open(open_before: Sequence[Finding], findings: Sequence[Finding]) -> list[Finding]:
    """The latest failure of each alert that is open once ``findings`` are taken into account."""
    blocked = any(finding.blocks for finding in findings)
    carried = {
        identity: alert
        for identity, alert in _failures(open_before).items()
        if not _has_passed(alert, findings, blocked)
    }
    return list((carried | _failures(findings)).values())


def marking_carried(alerts: Sequence[Finding], findings: Sequence[Finding]) -> list[Finding]:
    """An alert that did not fail again keeps its old words, which must not pass for this run's."""
    failed = _failures(findings)
    return [
        alert
        if (alert.kind, alert.segment) in failed or alert.message.endswith(CARRIED)
        else replace(alert, message=f"{alert.message} {CARRIED}")
        for alert in alerts
    ]


def _has_passed(alert: Finding, findings: Sequence[Finding], blocked: bool) -> bool:
    """Several checks share an alert, so another's pass counts only if the alert's own has no doubt."""
    alike = [
        finding for finding in findings if (finding.kind, finding.segment) == (alert.kind, alert.segment)
    ]
    doubted = blocked or any(finding.check == alert.check and finding.status != "pass" for finding in alike)
    return any(finding.status == "pass" for finding in alike) and (alert.blocks or not doubted)


def _own_alerts(records: Records) -> list[Row]:
    """Those of the peril that the records are about or, if of none, those that belong to no peril."""
    return [alert for alert in records.alerts() if alert["peril"] == records.peril]


def open_on_record(records: Records) -> list[Finding]:
    return [from_json(Finding, alert["finding"]) for alert in _own_alerts(records)]


def update_alerts(
    ledger: Ledger,
    as_of: date,
    open_now: Sequence[Finding],
    closing: str = "alert_passed",
    mended: Mapping[Identity, str] | None = None,
) -> Movement:
    """Opens, continues and resolves alerts so that exactly these are open. ``mended`` says what change closed one."""
    before = {(alert["kind"], alert["segment"]): alert for alert in _own_alerts(ledger)}
    after, movement = _failures(open_now), Movement()
    for identity, alert in before.items():
        if identity not in after:
            cause = {"mended_by": mended[identity]} if mended and identity in mended else {}
            ledger.append(closing, alert=alert["alert"], as_of=as_of, **cause)
            movement.resolved.append({**alert, **cause})
    for identity, finding in after.items():
        if identity not in before:
            movement.opened.append(ledger.next_number(schema.alerts))
            ledger.append("alert_opened", alert=movement.opened[-1], as_of=as_of, finding=finding)
        elif to_json(finding) != before[identity]["finding"]:
            ledger.append("alert_continued", alert=before[identity]["alert"], as_of=as_of, finding=finding)
    return movement


def decide(
    ledger: Ledger,
    number: int,
    decision: Decision,
    reason: str,
    until: date | None = None,
) -> None:
    """A person's decision on an open alert. A silence mutes delivery only, through ``until``."""
    numbers = [alert["alert"] for alert in ledger.alerts()]
    if number not in numbers:
        raise InputError(
            f"Alert {number} is not open. Open alerts: {', '.join(map(str, numbers)) or 'none'}."
        )
    details = (
        {"until": until}
        if until
        else {"as_of": max(run["as_of"] for run in ledger.current_runs() or ledger.runs())}
    )
    ledger.append(f"alert_{decision}", alert=number, reason=required(reason), **details)


def decide_alert(
    store: Store,
    number: int,
    decision: Decision,
    reason: str,
    until: date | None = None,
    actor: str | None = None,
) -> None:
    if until and until < date.today():
        raise InputError(f"{until} is in the past. A silence must last until today or later.")
    with store.write(actor) as ledger:
        decide(ledger, number, decision, reason, until)


def required(reason: str) -> str:
    if not reason.strip():
        raise InputError("A decision goes on the record with its reason. Give one.")
    return reason.strip()
