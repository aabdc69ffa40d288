"""Decisions about the evidence itself: erasing old snapshots, and changing the signing key."""

import os
from datetime import date

from insurance_monitor.errors import ConfigError
from insurance_monitor.store.signing import KEY_VARIABLE, NEW_KEY_VARIABLE, public_key_of
from insurance_monitor.store.store import Store


def erase_snapshots(store: Store, before: date, reason: str, actor: str | None = None) -> list[str]:
    """Erases the data of runs before a date, but for periods that a later run still holds."""
    with store.lock("run"):
        with store.write(actor) as ledger:
            kept = [run for run in ledger.runs() if not run["erased_at"]]
            due = [run["run_id"] for run in kept if run["as_of"] < before.isoformat()]
            files: dict[str, set[str]] = {}
            for entry in ledger.entries():
                if entry["type"] in ("data_pulled", "sample_drawn"):
                    files.setdefault(entry["data"]["run_id"], set()).update(entry["data"]["files"])
            needed = {
                path for run in kept if run["run_id"] not in due for path in files.get(run["run_id"], ())
            }
            if due:
                erased = {path for run_id in due for path in files.get(run_id, ())} - needed
                ledger.append(
                    "snapshots_erased", before=before, reason=reason, runs=due, erased=sorted(erased)
                )
        # After the commit: a crash leaves files that the next erasure removes, never a gap in the evidence.
        store.erase_rows({path for paths in files.values() for path in paths}, needed)
    return due


def rotate_key(store: Store, reason: str, *, lost: bool = False, actor: str | None = None) -> str:
    """The old key signs the handover to a new one and is destroyed. Returns the new public key."""
    if os.environ.get(KEY_VARIABLE) and not os.environ.get(NEW_KEY_VARIABLE):
        raise ConfigError(
            f"The key comes from {KEY_VARIABLE}. Put its successor in {NEW_KEY_VARIABLE}, then rotate."
        )
    with store.write(actor, recovering=lost) as ledger:
        old = ledger.public_key or ""
        ledger.signer = None if lost else store.keys.find(old)
        new = store.keys.create(NEW_KEY_VARIABLE)
        ledger.signer = ledger.signer or new
        ledger.append("key_rotated", public_key=public_key_of(new), reason=reason, lost=lost)
    store.keys.destroy(old)
    return public_key_of(new)
