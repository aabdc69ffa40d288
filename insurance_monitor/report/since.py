"""What the ledger has recorded between the last run and this one."""

from dataclasses import dataclass, field
from datetime import date

from insurance_monitor.report import formats as f
from insurance_monitor.report.files import INDEX, signpost_to
from insurance_monitor.store.records import Records, Row
from insurance_monitor.store.store import MONTHS

ALERT_DECISIONS = ("alert_acknowledged", "alert_silenced", "alert_resolved")
DECISIONS = (
    *ALERT_DECISIONS,
    "calibration_approved",
    "calibration_rejected",
    "calibration_rolled_back",
    "challenge_decided",
    "run_withdrawn",
)


@dataclass(frozen=True)
class Since:
    """It words a report and is no input to any figure.

    Attributes:
        before: The run of the month before, even if it was blocked.
        blocked: The months that have been blocked since the last completed one.
        opened: The alerts that those, or a late run, opened.
        decisions: People's entries since the last completed run. Each on an alert has its row, as ``subject``.
        on_open_alerts: Their entries of any date on the alerts that are open, or were until this month.
    """

    before: Row | None = None
    blocked: list[str] = field(default_factory=list)
    opened: list[Row] = field(default_factory=list)
    decisions: list[Row] = field(default_factory=list)
    on_open_alerts: list[Row] = field(default_factory=list)

    @property
    def links(self) -> dict[str, str]:
        links = {}
        if run := self.before:
            label = f"← {f.long_date(run['as_of'])}" + " (blocked)" * (run["status"] == "blocked")
            links[f"../{MONTHS}/{signpost_to(run['run_id'])}"] = label
        return links | {f"../{MONTHS}/{INDEX}": "Every month"}


def since_last_run(records: Records, as_of: date) -> Since:
    """For the peril that the records are about. A past month hears nothing of what came after the next."""
    day, runs = as_of.isoformat(), records.current_runs()
    earlier = [run for run in runs if run["as_of"] < day]
    completed = [run for run in records.current_runs(completed=True) if run["as_of"] < day]
    start, last_day = (completed[-1]["sequence"], completed[-1]["as_of"]) if completed else (0, "")
    stop = min((run["sequence"] for run in runs if run["as_of"] > day), default=float("inf"))
    alerts = {alert["alert"]: alert for alert in records.alerts(resolved_too=True)}
    entries: list[Row] = [
        entry | {"subject": alerts.get(entry["data"].get("alert"))}
        for entry in records.entries(*DECISIONS)
        if entry["sequence"] < stop
        and (not records.peril or entry["data"].get("peril") in (None, records.peril))
    ]
    return Since(
        earlier[-1] if earlier else None,
        [run["as_of"] for run in earlier if run["as_of"] > last_day],
        [alert for alert in alerts.values() if last_day < alert["opened_on"] < day],
        [entry for entry in entries if entry["sequence"] > start],
        [
            entry
            for entry in entries
            if entry["subject"] and (entry["subject"]["resolved_on"] or day) >= (last_day or day)
        ],
    )
