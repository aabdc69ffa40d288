"""One book's state: which database, which folders, and the transactions over them."""

import getpass
import json
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from filelock import FileLock

from insurance_monitor.config.book import BookAddress
from insurance_monitor.documents import sha256, to_json
from insurance_monitor.errors import ConfigError, StoreError, TamperError
from insurance_monitor.locations import Location, locate
from insurance_monitor.store import database, schema
from insurance_monitor.store.checkpoints import CheckpointFolder
from insurance_monitor.store.ledger import Ledger
from insurance_monitor.store.objects import REMEDY, Objects, write_whole
from insurance_monitor.store.records import Records
from insurance_monitor.store.signing import Keys
from insurance_monitor.store.urls import resolve_url

SQLITE_FILE = "monitor.db"

MONTHS = "months"  # the folder, among the runs' reports, of the pages that lead to them


class EmptyStoreError(StoreError):
    """Nothing has been recorded for the book yet."""


class Store:
    """Many books may share a folder and a database; each has its own subfolder and ledger."""

    def __init__(self, book: BookAddress, beside: Location, *, create: bool = False) -> None:
        settings, self.book = book.store, book.name
        shared = locate(settings.folder, beside)
        self.folder = shared / folder_name(book.name)
        self._local = self.folder if isinstance(self.folder, Path) else None
        self.objects, self.keys = Objects(self.folder), Keys(self._local and self._local / "keys")
        self.cache, self.checkpoints = self.folder / "cache", CheckpointFolder(self.folder / "checkpoints")
        self._outside = locate(settings.checkpoints, beside) if settings.checkpoints else None
        url = sql.URL.create("sqlite", database=str(shared / SQLITE_FILE))
        if settings.database:
            url = resolve_url(settings.database, beside)
        file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        if file and not self._local:
            raise ConfigError(
                f"[store] folder is {shared}, and a store in a bucket needs PostgreSQL for its ledger and its locks. "
                'Set [store] database, such as "env:MONITOR_DATABASE" or "airflow:CONNECTION".'
            )
        if not self._local:
            self.checkpoints.path.is_dir()  # raises if there is no such bucket, whose files would look lost
        # A copy of the book's folder takes its own copy of these along, or else shares them with the original.
        places = [file, *filter(None, [self._outside])]
        self._self_contained = isinstance(beside, Path) and all(
            isinstance(each, Path) and each.resolve().is_relative_to(beside.resolve()) for each in places
        )
        self._engine = database.create_engine(url)
        version = 0 if file and not file.exists() else database.stored_format(self._engine)
        if not version and not create:
            if self.checkpoints.held():
                raise TamperError(f"{self.folder} holds checkpoints but the database has no ledger. {REMEDY}")
            raise EmptyStoreError(f"Nothing has been recorded for '{book.name}' yet. Use `run` first.")
        if create and self._local:
            self._local.mkdir(mode=0o750, parents=True, exist_ok=True)
        if file and not file.exists() and file.parent.is_dir():
            file.touch(mode=0o640)
        if version < schema.FORMAT_VERSION:
            database.migrate(self._engine)

    @property
    def outside(self) -> CheckpointFolder | None:
        """Never made here, since a share that failed to mount would then pass for an empty one."""
        if isinstance(self._outside, Path) and not self._outside.is_dir():
            raise ConfigError(
                f"[store] checkpoints names {self._outside}, which is not there. Mount or create it."
            )
        return CheckpointFolder(self._outside / self.folder.name) if self._outside else None

    @contextmanager
    def read(self) -> Iterator[Records]:
        with database.transaction(self._engine) as connection:
            yield Records(connection, self.book)

    @contextmanager
    def write(
        self, actor: str | None = None, *, recovering: bool = False, moved: bool = False
    ) -> Iterator[Ledger]:
        """All that is appended commits together, under a signed checkpoint, or not at all.

        Only a person who is ``recovering`` may write to a ledger that is behind its checkpoints, and only one
        who says that the store has ``moved`` may write from another folder.
        """
        self.keys.require()
        folders = [*filter(None, [self.outside]), self.checkpoints]
        with database.transaction(self._engine, lock=self.book) as connection:
            ledger = Ledger(connection, self.book, actor or current_user(), self.keys)
            self._claim_home(ledger, moved)
            if not (recovering or moved) and (strays := self.stray_checkpoints(ledger)):
                raise TamperError(
                    f"The ledger ends at entry {ledger.sequence}, but a checkpoint was signed that it does not hold: "
                    f"{max(map(str, strays.values()))}. Restore the newest database; or, to go on from this one, "
                    "say why with `audit record-loss`."
                )
            yield ledger
            ledger.seal()
            signed = ledger.checkpoints()
        for folder in folders:  # with any that a crash left unpublished
            folder.publish(signed)

    def stray_checkpoints(self, records: Records) -> dict[str, Location]:
        """Those that are published, and neither in the ledger nor given up in a recorded loss."""
        held = self.checkpoints.held() | (self.outside.held() if self.outside else {})
        known = {checkpoint.digest for checkpoint in records.checkpoints()}
        known.update(digest for loss in records.losses() for digest in loss["checkpoints"])
        return {digest: file for digest, file in held.items() if digest not in known}

    def lost_files(self, records: Records) -> set[str]:
        """Those whose loss is on the record, unless they have since come back."""
        lost = {path: digest for loss in records.losses() for path, digest in loss["lost"].items()}
        return {path for path, digest in lost.items() if self.objects.fault_in(path, digest)}

    def holds(self, path: Path) -> bool:
        return self._local is not None and any(
            each.is_relative_to(self._local.resolve()) for each in (path.resolve(), path.parent.resolve())
        )

    def lock(self, purpose: str) -> AbstractContextManager[object]:
        """Waits for any other process that is doing the same for this book."""
        if self._local and self._engine.dialect.name == "sqlite":
            return FileLock(self._local / "locks" / f"{purpose}.lock")
        return database.holding(self._engine, self.book, purpose)

    def put_work(self, run_id: str, work: object | None) -> None:
        """Leaves a run in progress for the next task, which may be on another worker. None clears it."""
        if work is None:
            (self.folder / "work" / f"{run_id}.json").unlink(missing_ok=True)
        else:
            write_whole(self.folder / "work" / f"{run_id}.json", json.dumps(to_json(work)).encode())

    def get_work(self, run_id: str) -> Any:
        try:
            return json.loads((self.folder / "work" / f"{run_id}.json").read_bytes())
        except FileNotFoundError:
            raise StoreError(
                f"Run {run_id} is not in progress. Start it again from its first step."
            ) from None

    def erase_rows(self, files: set[str], kept: set[str]) -> None:
        """Those files, with the cache and whatever runs that were never recorded have left, but for ``kept``."""
        for file in (*self.folder.glob("cache/**/*"), *self.folder.glob("work/**/*")):
            if file.is_file():
                file.unlink(missing_ok=True)
        for name in (
            files | {f"objects/{path.name}" for path in self.folder.glob("objects/*.parquet")}
        ) - kept:
            (self.folder / name).unlink(missing_ok=True)

    def put_report(self, run_id: str, name: str, content: bytes) -> dict[str, str]:
        """Writes a file for people to open, and returns it as a ledger entry lists it."""
        path = f"reports/{run_id}/{name}"
        write_whole(self.folder / path, content)
        return {path: sha256(content)}

    def _claim_home(self, ledger: Ledger, moved: bool) -> None:
        """A folder keeps its path when it is restored, and its inode when it is renamed or mounted elsewhere."""
        here = dict.fromkeys(("folder", "inode"), str(self.folder))  # in a bucket it has only its URL
        if self._local:
            self._local.mkdir(mode=0o750, parents=True, exist_ok=True)
            here = {"folder": str(self._local.resolve()), "inode": str(self._local.stat().st_ino)}
        home = ledger.last(schema.homes) or {}
        same = [home.get(name) == value for name, value in here.items()]
        if home and not (any(same) or moved or self._self_contained):
            raise StoreError(
                f"The ledger of '{self.book}' keeps its files in {home['folder']}, and {self.folder} is a copy. Give "
                "the copy a `name` and a [store] of its own or, if the store has moved for good, use `audit record-move`."
            )
        if not all(same):
            ledger.set_home(**here)


def folder_name(book: str) -> str:
    """The name itself where that is safe on every file system, and a distinct stand-in otherwise."""
    safe = re.sub(r"[^a-z0-9_-]+", "-", book.lower()).strip("-")
    return book if safe == book else f"{safe[:40] or 'book'}-{sha256(book.encode())[:8]}"


def current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"
