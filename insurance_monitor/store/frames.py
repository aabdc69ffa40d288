"""Stores tables without encoding again those that the run before stored."""

import json
from contextlib import suppress

import polars as pl

from insurance_monitor.documents import sha256
from insurance_monitor.locations import Location
from insurance_monitor.store.objects import Objects, digest_in, write_whole


class Frames:
    """Hashing rows takes a sixth of the time of encoding them. The ``index`` is a cache, and no result rests on it."""

    def __init__(self, objects: Objects, index: Location | None = None) -> None:
        self._objects, self._index = objects, index
        self._before: dict[str, str] = {}
        self._now: dict[str, str] = {}
        with suppress(FileNotFoundError, ValueError):
            self._before = json.loads(index.read_bytes()) if index else {}

    def put(self, rows: pl.DataFrame) -> str:
        """Levels are stored as text, so that a new one changes only the tables that have it."""
        layout = [pl.__version__, *(f"{name} {kind}" for name, kind in rows.schema.items())]
        key = sha256(json.dumps(layout).encode() + rows.hash_rows().to_numpy().tobytes())
        name = self._before.get(key)
        if not name or self._objects.fault_in(name, digest_in(name)):
            name = self._objects.put_frame(rows.cast({pl.selectors.enum(): pl.String}))
        self._now[key] = name
        return name

    def remember(self) -> None:
        if self._index and self._now != self._before:
            write_whole(self._index, json.dumps(self._now).encode())
