"""Appends to a book's hash chain, and to the working tables with it."""

import json
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sql

from insurance_monitor.documents import canonical, sha256
from insurance_monitor.store import schema
from insurance_monitor.store.projection import changes, key_of
from insurance_monitor.store.records import Records
from insurance_monitor.store.signing import Checkpoint, Ed25519PrivateKey, Keys, public_key_of

GENESIS = "0" * 64


class Ledger(Records):
    """The only way to change the database. The caller holds the book's write lock."""

    def __init__(self, connection: sql.Connection, book: str, actor: str, keys: Keys) -> None:
        super().__init__(connection, book)
        self._actor, self._keys = actor, keys
        head = self.last(schema.ledger)
        self.sequence: int = head["sequence"] if head else 0
        self.hash: str = head["hash"] if head else GENESIS
        self._sealed_through = self.sequence
        self.public_key = self.public_key_in_force()
        self.signer: Ed25519PrivateKey | None = None

    def append(self, kind: str, /, **data: Any) -> int:
        """Records an event and returns its sequence number. It names the peril that the ledger is ``about``."""
        if self.public_key is None:
            self.signer = self._keys.create()
            self.public_key = public_key_of(self.signer)
            self.append("key_created", public_key=self.public_key)
        self.sequence += 1
        entry = canonical(
            {
                "book": self.book,
                "sequence": self.sequence,
                "previous": self.hash,
                "time": datetime.now(UTC).isoformat(timespec="seconds"),
                "actor": self._actor,
                "type": kind,
                "data": data | ({"peril": self.peril} if self.peril and kind != "key_created" else {}),
            }
        )
        self.hash = sha256(entry)
        self._insert(schema.ledger, {"sequence": self.sequence, "entry": entry.decode(), "hash": self.hash})
        for table, row in changes(json.loads(entry)):
            same_row = table.update().filter_by(book=self.book, **key_of(table, row))
            if not self._connection.execute(same_row, row).rowcount:
                self._insert(table, row)
        return self.sequence

    def next_number(self, table: sql.Table) -> int:
        last = self.last(table)
        return next(iter(key_of(table, last).values())) + 1 if last else 1

    def set_home(self, folder: str, inode: str) -> None:
        self._connection.execute(schema.homes.delete().filter_by(book=self.book))
        self._insert(schema.homes, {"folder": folder, "inode": inode})

    def seal(self) -> Checkpoint | None:
        """Signs the new head, with the key that was in force when the transaction began."""
        if self.sequence == self._sealed_through or self.public_key is None:
            return None
        checkpoint = Checkpoint.sign(
            self.book, self.sequence, self.hash, self.signer or self._keys.find(self.public_key)
        )
        self._insert(schema.checkpoints, vars(checkpoint))
        return checkpoint

    def _insert(self, table: sql.Table, row: dict[str, Any]) -> None:
        self._connection.execute(table.insert(), row | {"book": self.book})
