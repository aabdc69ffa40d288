"""One book's state: which database, which folders, and the transactions over them."""

import getpass
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sql
from filelock import FileLock

from insurance_monitor.config.book import BookAddress
from insurance_monitor.errors import StoreError, TamperError
from insurance_monitor.store import database, schema
from insurance_monitor.store.documents import sha256
from insurance_monitor.store.ledger import Ledger
from insurance_monitor.store.objects import Objects, write_whole
from insurance_monitor.store.records import Records
from insurance_monitor.store.signing import Checkpoint, Keys
from insurance_monitor.store.urls import resolve_url

SQLITE_FILE = "monitor.db"


class EmptyStoreError(StoreError):
    """Nothing has been recorded for the book yet."""


class Store:
    """Many books may share a folder and a database; each has its own subfolder and ledger."""

    def __init__(self, book: BookAddress, beside: Path, *, create: bool = False) -> None:
        settings, self.book = book.store, book.name
        shared = beside / Path(settings.folder).expanduser()
        self.folder = shared / folder_name(book.name)
        self.objects, self.keys = Objects(self.folder), Keys(self.folder / "keys")
        self.cache, self.checkpoint_folder = self.folder / "cache", self.folder / "checkpoints"
        self.outside_folder = (
            beside / settings.checkpoints / self.folder.name if settings.checkpoints else None
        )
        url = sql.URL.create("sqlite", database=str(shared / SQLITE_FILE))
        if settings.database:
            url = resolve_url(settings.database, beside)
        if create:
            self.folder.mkdir(mode=0o750, parents=True, exist_ok=True)
        self._engine = database.create_engine(url)
        absent = url.get_backend_name() == "sqlite" and not Path(url.database or "").exists()
        version = 0 if absent else database.stored_format(self._engine)
        if not version and self._newest_checkpoint_file():
            raise TamperError(
                f"{self.folder} holds checkpoints but the database has no ledger. Restore the database."
            )
        if not version and not create:
            raise EmptyStoreError(f"Nothing has been recorded for '{book.name}' yet. Use `run` first.")
        if version < schema.FORMAT_VERSION:
            database.migrate(self._engine)

    @contextmanager
    def read(self) -> Iterator[Records]:
        with database.transaction(self._engine) as connection:
            yield Records(connection, self.book)

    @contextmanager
    def write(self, actor: str | None = None) -> Iterator[Ledger]:
        """All that is appended commits together, under a signed checkpoint, or not at all."""
        with database.transaction(self._engine, lock=self.book) as connection:
            ledger = Ledger(connection, self.book, actor or current_user(), self.keys)
            self._catch_up_checkpoints(ledger)
            yield ledger
            checkpoint = ledger.seal()
        if checkpoint:
            self._publish(checkpoint)

    def lock(self, purpose: str) -> FileLock:
        """Waits for any other process that is doing the same for this book."""
        return FileLock(self.folder / "locks" / f"{purpose}.lock")

    def work_folder(self, run_id: str) -> Path:
        """Where a run's steps leave their results until it is recorded."""
        return self.folder / "work" / run_id

    def put_report(self, run_id: str, name: str, content: bytes) -> dict[str, str]:
        """Writes a file for people to open, and returns it as a ledger entry lists it."""
        path = f"reports/{run_id}/{name}"
        write_whole(self.folder / path, content)
        return {path: sha256(content)}

    def _newest_checkpoint_file(self) -> int:
        return max((int(path.stem) for path in self.checkpoint_folder.glob("[0-9]" * 9 + ".json")), default=0)

    def _catch_up_checkpoints(self, ledger: Ledger) -> None:
        """Finishes what a crash left unpublished, and refuses to build on a ledger that was cut short."""
        published = self._newest_checkpoint_file()
        if published > ledger.sequence:
            raise TamperError(
                f"The ledger ends at entry {ledger.sequence}, but a checkpoint was signed at {published}. Restore the "
                f"database; or, to go on from an older backup, move the later files out of {self.checkpoint_folder}."
            )
        for checkpoint in ledger.checkpoints(published + 1):
            self._publish(checkpoint)

    def _publish(self, checkpoint: Checkpoint) -> None:
        # The store's own copy goes last: it marks the checkpoint as published.
        for folder in filter(None, (self.outside_folder, self.checkpoint_folder)):
            write_whole(folder / checkpoint.file_name, checkpoint.to_bytes())


def folder_name(book: str) -> str:
    """The name itself where that is safe on every file system, and a distinct stand-in otherwise."""
    safe = re.sub(r"[^a-z0-9_-]+", "-", book.lower()).strip("-")
    return book if safe == book else f"{safe[:40] or 'book'}-{sha256(book.encode())[:8]}"


def current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"
