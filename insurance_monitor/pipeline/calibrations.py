"""Decisions on calibrations: approving, rejecting and rolling back."""

from insurance_monitor.alerts.lifecycle import required
from insurance_monitor.audit.in_force import in_force, put_in_force, revoke
from insurance_monitor.errors import InputError
from insurance_monitor.store.ledger import Ledger
from insurance_monitor.store.records import Row
from insurance_monitor.store.store import Store


def decide_calibration(
    store: Store, version: int, approve: bool, reason: str, actor: str | None = None
) -> None:
    with store.write(actor) as ledger:
        states = {row["version"]: row["state"] for row in ledger.calibrations()}
        if states.get(version) != "pending":
            raise InputError(
                f"Calibration {version} is {states.get(version, 'not on record')}, and only a pending one can be "
                "decided. `calibrations list` shows them."
            )
        ledger.append(
            "calibration_approved" if approve else "calibration_rejected",
            version=version,
            reason=required(reason),
        )
        if approve:
            put_in_force(ledger, version)


def roll_back(store: Store, reason: str, actor: str | None = None) -> Row:
    """Revokes the calibration in force, and returns the one before it, which applies again from today."""
    with store.write(actor) as ledger:
        current = in_force(ledger)
        restored = current and revoke(
            ledger, [current["version"]], "calibration_rolled_back", required(reason)
        )
        if not restored:
            raise InputError("There is no earlier calibration to go back to.")
    return restored


def lapse_pending(ledger: Ledger, reason: str) -> None:
    for row in ledger.calibrations():
        if row["state"] == "pending":
            ledger.append("calibration_lapsed", version=row["version"], reason=reason)


def approval_request(store: Store, version: int) -> list[str] | None:
    """What putting a calibration in force would change, or None if it is not pending."""
    with store.read() as records:
        pending = [
            row for row in records.calibrations() if (row["version"], row["state"]) == (version, "pending")
        ]
        run = records.run(pending[0]["run_id"]) if pending else None
    if run is None:
        return None
    result = store.objects.get_json(run["result"])
    comparisons = result["steps"]["recalibrate"]["figures"]["comparisons"]
    changes = [
        f"{target}: mean width {'unbounded' if each['width_change'] is None else format(each['width_change'], '+.1%')}, "
        f"coverage {each['coverage_change'] * 100:+.1f} points, against the calibration in force"
        for target, each in (comparisons[-1]["targets"] if comparisons else {}).items()
    ]
    basis = f"Calibrated as of {run['as_of']}, on accident year {pending[0]['accident_year']}."
    held = [result["held_because"]] if result.get("held_because") else []
    return [basis, *(held + changes or ["No calibration is in force to compare it with."])]
