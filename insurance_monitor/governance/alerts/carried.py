"""The alerts that one month leaves open for the next."""

from collections.abc import Sequence
from datetime import date

from insurance_monitor.findings import Finding
from insurance_monitor.governance.alerts.lifecycle import open_on_record
from insurance_monitor.results.reading import read_result
from insurance_monitor.store.records import Records, Row
from insurance_monitor.store.store import Store


def left_open(store: Store, records: Records, runs: Sequence[Row], until: date = date.max) -> list[Finding]:
    """Those that the last of ``runs`` left, but for any that a person has resolved since."""
    if not runs:
        return []
    if runs[-1]["result"] in store.lost_files(records):
        return [alert for alert in open_on_record(records) if not alert.blocks and alert.kind != "overdue"]
    resolved = {
        (alert["kind"], alert["segment"])
        for alert in records.alerts(resolved_too=True)
        if alert["decided_by"] and runs[-1]["as_of"] <= alert["resolved_on"] <= until.isoformat()
    }
    alerts = read_result(store.objects, runs[-1]["result"]).open_alerts
    return [alert for alert in alerts if (alert.kind, alert.segment) not in resolved]
