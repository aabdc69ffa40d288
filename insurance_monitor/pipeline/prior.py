"""What earlier months left for a run, fixed when it starts so that it can be replayed."""

from datetime import date

from insurance_monitor.governance.alerts.carried import left_open
from insurance_monitor.governance.in_force import in_force, terms
from insurance_monitor.results.inputs import IssuedTerm, Prior
from insurance_monitor.store import schema
from insurance_monitor.store.records import Records
from insurance_monitor.store.store import Store


def prior_to(store: Store, records: Records, as_of: date) -> Prior:
    """A rerun's figures never build on its own month's first result."""
    day, lost = as_of.isoformat(), store.lost_files(records)
    before = [run for run in records.current_runs(completed=True) if run["as_of"] < day]
    same_month = [run for run in records.current_runs() if run["as_of"] == day]
    standing = {run["run_id"] for run in before}
    issued = {row["version"] for row in records.calibrations() if row["state"] == "issued"}
    history = [
        IssuedTerm(
            term.effective_from,
            made["file"] if made and made["file"] not in lost else None,
            bool(made and made["version"] in issued and made["run_id"] in standing),
            date.fromisoformat(made["as_of"]) if made else term.effective_from,
        )
        for term in terms(records)
        if not (made := term.calibration) or made["as_of"] < day
    ]
    # Withdrawn runs count, since their dates have had their answer. One dated in the future has had none.
    settled = [run["as_of"] for run in records.runs() if run["status"] == "completed"]
    current = in_force(records)
    return Prior(
        next((run["result"] for run in reversed(before) if run["result"] not in lost), None),
        next((run["result"] for run in same_month if run["result"] not in lost), None),
        left_open(store, records, before, as_of),
        history,
        (current["file"], records.run(current["run_id"])["inputs"]) if current else None,
        records.has_completed_after(day),
        not any(day <= each <= date.today().isoformat() for each in settled),
    )


def next_version(records: Records, as_of: date) -> int:
    return 1 + sum(run["as_of"] == as_of.isoformat() for run in records.rows(schema.runs))
