"""Stores tables without encoding again those that an earlier run stored."""

import json
from collections.abc import Mapping

import polars as pl

from insurance_monitor.documents import sha256
from insurance_monitor.store.objects import Objects, digest_in


class Frames:
    """Hashing rows takes a sixth of the time of encoding them. ``stored`` maps each table's hash to its object."""

    def __init__(self, objects: Objects, earlier: Mapping[str, str] | None = None) -> None:
        self._objects, self._earlier = objects, earlier or {}
        self.stored: dict[str, str] = {}

    def put(self, rows: pl.DataFrame) -> str:
        """Levels are stored as text, so that a new one changes only the tables that have it."""
        layout = [pl.__version__, *(f"{name} {kind}" for name, kind in rows.schema.items())]
        key = sha256(json.dumps(layout).encode() + rows.hash_rows().to_numpy().tobytes())
        name = self._earlier.get(key)
        if not name or self._objects.fault_in(name, digest_in(name)):
            name = self._objects.put_frame(rows.cast({pl.selectors.enum(): pl.String}))
        self.stored[key] = name
        return name
