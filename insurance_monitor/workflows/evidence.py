"""The audit trail as the command line and the dashboard offer it."""

import re
from collections.abc import Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from insurance_monitor.errors import ConfigError, InputError
from insurance_monitor.governance.audit.chain import Evidence, Verdict, files_on_record
from insurance_monitor.governance.audit.held_checkpoints import read_checkpoints
from insurance_monitor.governance.audit.narration import narrate
from insurance_monitor.governance.audit.pack import build_pack, verify_pack
from insurance_monitor.governance.audit.verify import verify_store
from insurance_monitor.locations import Location
from insurance_monitor.store.locating import open_store
from insurance_monitor.store.store import MONTHS, Store


def verify_trail(
    path: Location, public_key: str | None = None, checkpoints: Sequence[Location] = ()
) -> Verdict:
    """Verifies a pack or a book's store, against any evidence held elsewhere."""
    if public_key and Path(public_key).is_file():
        public_key = Path(public_key).read_text(errors="replace")
    if public_key is not None and not re.fullmatch(r"[0-9a-f]{64}", public_key := public_key.strip().lower()):
        raise InputError(
            "--public-key must be 64 hexadecimal digits, or a file of them, as `audit public-key` prints."
        )
    evidence = Evidence(public_key, read_checkpoints(checkpoints))
    if path.suffix.lower() == ".zip":
        return verify_pack(path, evidence)
    verdict = verify_store(store := open_store(path), evidence)
    # Any prefix in a bucket is valid, so this is the only sign of a mistyped one.
    if verdict.status != "broken" and (outside := store.outside) and not outside.held():
        raise ConfigError(
            f"[store] checkpoints leads to {outside.path}, which holds no checkpoint. Correct the setting or restore "
            f"the files. If the place is new, the next run fills it. Without it, the verdict is: {verdict.message}"
        )
    return verdict


def export_pack(store: Store, first: date | None = None, last: date | None = None) -> bytes:
    """Of the runs and challenges as of ``first`` to ``last``, by default all."""
    from insurance_monitor.report.pack_index import pack_pages

    return build_pack(store, first or date.min, last or date.max, partial(pack_pages, store))


def read_log(
    store: Store,
    kind: str = "",
    actor: str | None = None,
    first: date | None = None,
    last: date | None = None,
) -> list[dict[str, Any]]:
    """Ledger entries, each with its ``text`` in plain words. The dates are those of the events."""
    with store.read() as records:
        return [
            entry | {"text": narrate(entry)}
            for entry in records.entries()
            if kind in entry["type"] and actor in (None, entry["actor"])
            if (first or date.min) <= date.fromisoformat(entry["time"][:10]) <= (last or date.max)
        ]


def recorded_report(store: Store, path: str) -> bytes | None:
    """A file that the ledger lists, if it is still as it was recorded, or a page that leads to the months' reports."""
    if path.startswith(months := f"reports/{MONTHS}/"):
        from insurance_monitor.report.months import history_of

        return history_of(store).page(path.removeprefix(months))
    with store.read() as records:
        listed = files_on_record(records.entries()).get(path)
    return listed and store.objects.get(path, listed[1])
