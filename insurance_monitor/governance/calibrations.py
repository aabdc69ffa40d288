"""Decisions on calibrations: approving, rejecting and rolling back."""

from insurance_monitor.errors import InputError
from insurance_monitor.governance.alerts.lifecycle import required
from insurance_monitor.governance.in_force import in_force, put_in_force, revoke
from insurance_monitor.store.ledger import Ledger
from insurance_monitor.store.records import Row, by_peril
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
        with ledger.about(next(row["peril"] for row in ledger.calibrations() if row["version"] == version)):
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


def pending_run(store: Store, version: int) -> Row | None:
    """The run that made a calibration, if that still awaits a decision."""
    with store.read() as records:
        pending = [
            row for row in records.calibrations() if (row["version"], row["state"]) == (version, "pending")
        ]
        return by_peril(records.run(pending[0]["run_id"]))[pending[0]["peril"]] if pending else None


def pending_with(store: Store, version: int) -> list[Row]:
    """What still awaits a decision among the calibrations that one run made, which is one for each peril."""
    with store.read() as records:
        rows = records.calibrations()
    runs = [row["run_id"] for row in rows if row["version"] == version]
    return [row for row in rows if row["run_id"] in runs and row["state"] == "pending"]
