"""Verifies a store: its chain, its signatures, its files and its working tables."""

import hashlib
from collections import defaultdict
from pathlib import Path
from typing import Any

from insurance_monitor.audit.chain import (
    Broken,
    Chain,
    Evidence,
    Verdict,
    broken,
    check_signatures,
    conclude,
    files_on_record,
    follow_chain,
)
from insurance_monitor.store import schema
from insurance_monitor.store.projection import changes, key_of
from insurance_monitor.store.records import Records
from insurance_monitor.store.signing import Checkpoint
from insurance_monitor.store.store import Store


def verify_store(store: Store, evidence: Evidence | None = None) -> Verdict:
    try:
        return conclude(checked_chain(store)[0], evidence or Evidence())
    except Broken as failure:
        return broken(failure)
    except (ValueError, KeyError, TypeError) as error:
        return broken(Broken(None, f"a row of the database is malformed ({error!r})"))


def checked_chain(store: Store) -> tuple[Chain, list[bytes], list[Checkpoint]]:
    """The chain, its exact bytes and its checkpoints, once everything in the store agrees with it."""
    # Listed before the database is read, so that a run which ends meanwhile does not look like truncation.
    published = sorted(store.checkpoint_folder.glob("*.json"))
    with store.read() as records:
        rows, checkpoints = records.rows(schema.ledger), records.checkpoints()
        lines = [str(row["entry"]).encode() for row in rows]
        chain = follow_chain(store.book, lines, [row["hash"] for row in rows])
        if misnumbered := [n for n, row in enumerate(rows, start=1) if row["sequence"] != n]:
            raise Broken(misnumbered[0], "its row has been renumbered")
        check_signatures(chain, checkpoints)
        _check_published(published, checkpoints)
        _check_tables(records, chain)
    for path, (sequence, digest) in files_on_record(chain).items():
        _check_file(store.folder, path, sequence, digest)
    return chain, lines, checkpoints


def _check_published(published: list[Path], checkpoints: list[Checkpoint]) -> None:
    signed = {checkpoint.file_name: checkpoint for checkpoint in checkpoints}
    for path in published:
        if path.name not in signed:
            raise Broken(
                checkpoints[-1].sequence + 1 if path.name > checkpoints[-1].file_name else None,
                f"checkpoints/{path.name} was published but is not in the database, so the ledger was cut or rewritten",
            )
        if path.read_bytes() != signed[path.name].to_bytes():
            raise Broken(
                signed[path.name].sequence, f"checkpoints/{path.name} differs from the database's checkpoint"
            )
    for checkpoint in checkpoints[:-1]:  # a crash may have kept the newest from being published
        if not published or not published[0].with_name(checkpoint.file_name).exists():
            raise Broken(checkpoint.sequence, f"the file checkpoints/{checkpoint.file_name} is missing")


def _check_file(folder: Path, path: str, sequence: int, digest: str) -> None:
    try:
        with (folder / path).open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != digest:
                raise Broken(sequence, f"the file {path} has changed")
    except FileNotFoundError:
        raise Broken(sequence, f"the file {path} is missing") from None


def _check_tables(records: Records, chain: Chain) -> None:
    expected: dict[str, dict[tuple[Any, ...], dict[str, Any]]] = defaultdict(dict)
    written_at = {}
    for entry in chain.entries:
        for table, row in changes(entry):
            key = tuple(key_of(table, row).values())
            expected[table.name].setdefault(key, dict.fromkeys(table.c.keys()) | {"book": chain.book}).update(
                row
            )
            written_at[table.name, key] = entry["sequence"]
    for table in schema.WORKING_TABLES:
        found = {tuple(key_of(table, row).values()): row for row in records.rows(table)}
        for key in {**expected[table.name], **found}:
            if found.get(key) != expected[table.name].get(key):
                row_name = "/".join(map(str, key))
                raise Broken(
                    written_at.get((table.name, key)),
                    f"row {row_name} of {table.name} disagrees with the ledger",
                )
