"""Reads one book's rows within a transaction."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sql

from insurance_monitor.store import schema
from insurance_monitor.store.signing import Checkpoint

Row = dict[str, Any]


def by_peril(run: Row) -> dict[str | None, Row]:
    """A recorded run as each peril's own, with its status, documents and report. Without perils, it is under None."""
    perils = run.get("perils") or []
    return {own["peril"]: run | own | {"perils": None} for own in perils} or {None: run}


class Records:
    """While they are ``about`` a peril, its runs, calibrations and alerts read like those of a one-peril book."""

    def __init__(self, connection: sql.Connection, book: str) -> None:
        self._connection, self.book = connection, book
        self.peril: str | None = None

    @contextmanager
    def about(self, peril: str | None) -> Iterator[None]:
        before, self.peril = self.peril, peril
        try:
            yield
        finally:
            self.peril = before

    def _own(self, table: sql.Table) -> list[Row]:
        return [row for row in self.rows(table) if self.peril in (None, row["peril"])]

    def _own_runs(self, *conditions: sql.ColumnElement[bool]) -> list[Row]:
        runs = self.rows(schema.runs, *conditions)
        return [own for run in runs if (own := by_peril(run).get(self.peril))] if self.peril else runs

    def rows(self, table: sql.Table, *conditions: sql.ColumnElement[bool]) -> list[Row]:
        query = sql.select(table).where(table.c.book == self.book, *conditions).order_by(*table.primary_key)
        return [dict(row) for row in self._connection.execute(query).mappings()]

    def last(self, table: sql.Table) -> Row | None:
        newest_first = [column.desc() for column in table.primary_key]
        query = sql.select(table).where(table.c.book == self.book).order_by(*newest_first).limit(1)
        row = self._connection.execute(query).mappings().first()
        return dict(row) if row else None

    def entries(self, *types: str) -> list[Row]:
        """The ledger, or its entries of some types. Keys are sorted, so an entry ends with its type."""
        endings = [schema.ledger.c.entry.endswith(f'"type":"{each}"}}') for each in types]
        rows = self.rows(schema.ledger, sql.or_(*endings) if types else sql.true())
        return [json.loads(row["entry"]) for row in rows]

    def entry(self, sequence: int) -> Row:
        """It is empty if the ledger has no such entry."""
        rows = self.rows(schema.ledger, schema.ledger.c.sequence == sequence)
        return json.loads(rows[0]["entry"]) if rows else {}

    def checkpoints(self, start: int = 0) -> list[Checkpoint]:
        return [
            Checkpoint(**row) for row in self.rows(schema.checkpoints, schema.checkpoints.c.sequence >= start)
        ]

    def public_key_in_force(self) -> str | None:
        key = self.last(schema.signing_keys)
        return key["public_key"] if key else None

    def runs(self) -> list[Row]:
        """Every version of every run, by as-of date."""
        return sorted(self._own_runs(), key=lambda run: (run["as_of"], run["version"]))

    def has_run(self, run_id: str) -> bool:
        return bool(self.rows(schema.runs, schema.runs.c.run_id == run_id))

    def run(self, run_id: str) -> Row:
        return self._own_runs(schema.runs.c.run_id == run_id)[0]

    def current_runs(self, *, completed: bool = False) -> list[Row]:
        """The latest version for each as-of date that has not been withdrawn, oldest date first."""
        runs = [run for run in self.runs() if run["status"] == "completed" or not completed]
        return list({run["as_of"]: run for run in runs if not run["withdrawn_at"]}.values())

    def perils(self) -> list[str | None]:
        """Every peril that has been run, or just None for a book without."""
        return list(dict.fromkeys(peril for run in self.rows(schema.runs) for peril in by_peril(run))) or [
            None
        ]

    def has_completed_after(self, as_of: str) -> bool:
        return any(run["as_of"] > as_of for run in self.current_runs(completed=True))

    def calibrations(self) -> list[Row]:
        return self._own(schema.calibrations)

    def failures(self) -> list[Row]:
        """The entry of each month's last failure, unless that month or a later one has been run since."""
        standing: dict[str, Row] = {}
        for entry in self.entries("run_completed", "run_blocked", "run_confirmed", "run_failed"):
            as_of = entry["data"]["as_of"]
            if entry["type"] == "run_failed":
                standing[as_of] = entry
            else:
                standing = {month: failure for month, failure in standing.items() if month > as_of}
        return [standing[month] for month in sorted(standing)]

    def last_attempt_failed(self) -> bool:
        return bool(self.failures())

    def losses(self) -> list[Row]:
        return [entry["data"] for entry in self.entries("loss_recorded")]

    def alerts(self, *, resolved_too: bool = False) -> list[Row]:
        return [alert for alert in self._own(schema.alerts) if resolved_too or alert["state"] != "resolved"]

    def alert_notes(self) -> dict[int, list[Row]]:
        """The entries of every decision that people have taken on each alert, oldest first."""
        notes: dict[int, list[Row]] = {}
        for entry in self.entries("alert_acknowledged", "alert_silenced", "alert_resolved"):
            notes.setdefault(entry["data"]["alert"], []).append(entry)
        return notes

    def waiting_messages(self) -> list[Row]:
        return self.rows(schema.outbox, schema.outbox.c.state == "waiting")
