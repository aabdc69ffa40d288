"""The dashboard's pages: the list, one book, and its audit log."""

import random
import time
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from typing import Any

from insurance_monitor.dashboard.figures import Figures, figures_of
from insurance_monitor.dashboard.rendering import render
from insurance_monitor.dashboard.standing import Standing, standing_of
from insurance_monitor.errors import MonitorError, TamperError
from insurance_monitor.governance.audit.last_check import verify_and_note
from insurance_monitor.governance.audit.narration import narrate
from insurance_monitor.governance.in_force import calibration_history
from insurance_monitor.locations import Location
from insurance_monitor.periods import month_end
from insurance_monitor.report.wording.indication import percent, rough
from insurance_monitor.store.locating import open_store
from insurance_monitor.store.records import Row
from insurance_monitor.store.store import EmptyStoreError, Store
from insurance_monitor.workflows.approval import requests_with
from insurance_monitor.workflows.evidence import read_log

LOG_PAGE, MONTHS_OFFERED, READERS = 200, 36, 4  # size caps
SECONDS_FOR_CHAINS = 0.5  # judgement
LOG_KINDS = ("alert", "calibration", "run", "challenge", "model", "configuration", "data", "message", "key")


def all_books(books: Mapping[str, Location]) -> str:
    """Following a chain is slow, so each view follows what it has time for, in an order of its own."""
    names, deadline = random.sample(list(books), len(books)), time.monotonic() + SECONDS_FOR_CHAINS
    with ThreadPoolExecutor(READERS) as readers:  # most of the wait is for databases and buckets
        found = readers.map(lambda name: _standing(books[name], time.monotonic() < deadline), names)
        standings = dict(zip(names, found, strict=True))
    ranked = sorted(standings.items(), key=lambda pair: (-_at_stake(pair[1]), pair[0]))
    currencies = {each.answer.currency for each in standings.values() if each.answer}
    return render("books.html", books=ranked, currencies=currencies, percent=percent, rough=rough)


def _at_stake(standing: Standing) -> float:
    """A book with no figure comes after one with nothing at stake."""
    at_stake = standing.answer.at_stake if standing.answer else None
    return -1 if at_stake is None else at_stake


def _standing(path: Location, with_chain: bool) -> Standing:
    """One book that cannot be read must not hide the others."""
    try:
        return standing_of(open_store(path), with_chain=with_chain)
    except EmptyStoreError:
        return Standing()
    except TamperError as error:
        return Standing(broken=str(error))
    except MonitorError as error:
        return Standing(unreadable=str(error))
    except (OSError, ValueError, KeyError, TypeError) as error:
        return Standing(unreadable=f"Its store is malformed or out of reach ({type(error).__name__}).")


@dataclass(frozen=True)
class Visit:
    """What Airflow knows of a visit to a book: the reader's rights, its unfinished runs, and the act just done."""

    may: Collection[str] = ()
    unfinished: Sequence[Row] = ()
    done: str = ""
    airflow: str = "/"


def one_book(store: Store, visit: Visit | None = None) -> str:
    standing = standing_of(store)
    return _book(
        store.book, standing, None if standing.broken else _record(store, standing), visit or Visit()
    )


def book_without_store(name: str, visit: Visit) -> str:
    return _book(name, Standing(), None, visit)


def _book(name: str, standing: Standing, record: dict[str, Any] | None, visit: Visit) -> str:
    today = date.today()
    months = [month_end(today, -back).isoformat() for back in range(1, MONTHS_OFFERED + 1)]
    return render(
        "book.html",
        book=name,
        standing=standing,
        record=record,
        months=months,
        today=str(today),
        **vars(visit),
    )


def _record(store: Store, standing: Standing) -> dict[str, Any]:
    with store.read() as records:
        runs, calibrations = records.runs(), calibration_history(records)
        return {
            "runs": runs[::-1],
            "current": [run["run_id"] for run in records.current_runs()],
            "perils": list(filter(None, records.perils())),
            "notes": records.alert_notes(),
            "closed": [each for each in records.alerts(resolved_too=True) if each["state"] == "resolved"],
            "calibrations": calibrations[::-1],
            "challenges": [each | {"text": narrate(each)} for each in records.entries("challenge_decided")][
                ::-1
            ],
            "requests": {
                each.version: each
                for row in standing.pending
                for each in requests_with(store, row["version"])
            },
            "figures": figures_of(store.objects, standing.answer.run) if standing.answer else Figures(),
        }


def audit_log(
    store: Store, kind: str, actor: str, first: date | None, last: date | None, before: int | None
) -> str:
    verdict = verify_and_note(store)
    try:
        everything, found = read_log(store), read_log(store, kind, actor or None, first, last)
    except (ValueError, KeyError, TypeError):  # the verdict says where the ledger is malformed
        everything = found = []
    found = [entry for entry in found if before is None or entry["sequence"] < before]
    runs = [entry for entry in everything if entry["type"] in ("run_completed", "run_blocked")]
    return render(
        "audit.html",
        book=store.book,
        verdict=verdict,
        entries=found[-LOG_PAGE:][::-1],
        has_more=len(found) > LOG_PAGE,
        chosen={"kind": kind, "actor": actor, "first": first or "", "last": last or ""},
        kinds=LOG_KINDS,
        actors=sorted({entry["actor"] for entry in everything}),
        months=sorted({entry["data"]["as_of"] for entry in runs}),
    )


def with_way_back(page: bytes) -> bytes:
    """A stored page, under a link to its book and in the dashboard's colours. The store's copy is untouched."""
    return page.replace(b"<main>", b"<main>" + render("way_back.html").encode(), 1)
