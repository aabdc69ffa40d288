"""A note of the last full verification, for pages that cannot wait for one. It is no part of the evidence."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from insurance_monitor.documents import from_json, to_json
from insurance_monitor.errors import MonitorError
from insurance_monitor.governance.audit.chain import Verdict
from insurance_monitor.governance.audit.verify import verify_store
from insurance_monitor.store.objects import write_whole
from insurance_monitor.store.store import Store

FILE = "last-check.json"


@dataclass(frozen=True)
class Check:
    time: datetime
    verdict: Verdict


def verify_and_note(store: Store) -> Verdict:
    check = Check(datetime.now(UTC), verify_store(store))
    with suppress(MonitorError):  # a reader may have no right to write
        write_whole(store.folder / FILE, json.dumps(to_json(check)).encode())
    return check.verdict


def last_check(store: Store) -> Check | None:
    try:
        return from_json(Check, json.loads((store.folder / FILE).read_bytes()))
    except (OSError, ValueError):
        return None
