"""Decisions on calibrations: approving, rejecting and rolling back."""

from insurance_monitor.errors import InputError
from insurance_monitor.governance.alerts.lifecycle import required
from insurance_monitor.governance.in_force import calibration_history, in_force, put_in_force, revoke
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
                "decided. Nothing was changed."
            )
        with ledger.about(next(row["peril"] for row in ledger.calibrations() if row["version"] == version)):
            ledger.append(
                "calibration_approved" if approve else "calibration_rejected",
                version=version,
                reason=required(reason),
            )
            if approve:
                put_in_force(ledger, version)


def roll_back(store: Store, reason: str, actor: str | None = None, version: int | None = None) -> Row:
    """Revokes the calibration in force, and returns the one before it, which applies again from today.

    ``version`` is the one that the person saw in force, so that a form sent twice goes back only once.
    """
    with store.write(actor) as ledger:
        current = in_force(ledger)
        if version is not None and version != (current or {}).get("version"):
            raise InputError(f"Calibration {version} is not in force now, so nothing was rolled back.")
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
    return _made_with(store, version, "pending")


def in_force_with(store: Store, version: int, book: str) -> Row:
    """What is in force among them, as the asset's event says it. It is empty if none is."""
    versions = {row["peril"]: row["version"] for row in _made_with(store, version, "in force")}
    if None in versions:
        return {"book": book, "version": versions[None]}
    return {"book": book, "perils": versions} if versions else {}


def _made_with(store: Store, version: int, state: str) -> list[Row]:
    with store.read() as records:
        rows = calibration_history(records)
    runs = [row["run_id"] for row in rows if row["version"] == version]
    return [row for row in rows if row["run_id"] in runs and row["state"] == state]
