"""What earlier months left for a run, fixed when it starts so that it can be replayed."""

from datetime import date
from typing import Any

from insurance_monitor.alerts.lifecycle import left_open
from insurance_monitor.audit.in_force import in_force, terms
from insurance_monitor.documents import to_json
from insurance_monitor.store.records import Records
from insurance_monitor.store.store import Store


def prior_to(store: Store, records: Records, as_of: date) -> dict[str, Any]:
    """A rerun's figures never build on its own month's first result."""
    day, lost = as_of.isoformat(), store.lost_files(records)
    completed = records.current_runs(completed=True)
    before = [run for run in completed if run["as_of"] < day]
    same_month = [run for run in records.current_runs() if run["as_of"] == day]
    standing = {run["run_id"] for run in before}
    issued = {row["version"] for row in records.calibrations() if row["state"] == "issued"}
    history = [
        {
            "effective_from": term.effective_from,
            "file": made["file"] if made and made["file"] not in lost else None,
            "stands": bool(made and made["version"] in issued and made["run_id"] in standing),
        }
        for term in terms(records)
        if not (made := term.calibration) or made["as_of"] < day
    ]
    # A run that was dated in the future, and withdrawn before its date, settled no history.
    settled = [run["as_of"] for run in records.runs() if run["status"] == "completed"]
    current = in_force(records)
    return to_json(
        {
            "version": 1 + sum(run["as_of"] == day for run in records.runs()),
            "result": next((run["result"] for run in reversed(before) if run["result"] not in lost), None),
            "superseded": next((run["result"] for run in same_month if run["result"] not in lost), None),
            "open_alerts": [alert.to_json() for alert in left_open(store, records, before, as_of)],
            "calibrations": history,
            "in_force": current
            and {"file": current["file"], "inputs": records.run(current["run_id"])["inputs"]},
            "is_past": records.has_completed_after(day),
            "is_new_month": not any(day <= each <= date.today().isoformat() for each in settled),
        }
    )
