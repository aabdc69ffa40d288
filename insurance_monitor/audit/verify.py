"""Verifies a store: its chain, its signatures, its files and its working tables."""

from collections import defaultdict
from collections.abc import Collection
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
from insurance_monitor.store.objects import REMEDY, fault_in
from insurance_monitor.store.projection import changes, key_of
from insurance_monitor.store.records import Records
from insurance_monitor.store.signing import Checkpoint
from insurance_monitor.store.store import Store


def verify_store(store: Store, evidence: Evidence | None = None) -> Verdict:
    try:
        chain = signed_chain(store)[0]
        check_files(store, chain)
        return conclude(chain, evidence or Evidence())
    except Broken as failure:
        return broken(failure)
    except (ValueError, KeyError, TypeError) as error:
        return broken(Broken(None, f"a row of the database is malformed ({error!r})"))


def signed_chain(store: Store, *, with_tables: bool = True) -> tuple[Chain, list[bytes], list[Checkpoint]]:
    """The chain, its exact bytes and its checkpoints, once its links and signatures hold."""
    # Read before the database, so that a run which ends meanwhile does not look like truncation.
    published = store.checkpoints.held()
    with store.read() as records:
        rows, checkpoints = records.rows(schema.ledger), records.checkpoints()
        lines = [str(row["entry"]).encode() for row in rows]
        chain = follow_chain(store.book, lines, [row["hash"] for row in rows])
        if misnumbered := [n for n, row in enumerate(rows, start=1) if row["sequence"] != n]:
            raise Broken(misnumbered[0], "its row has been renumbered")
        check_signatures(chain, checkpoints)
        if with_tables:
            _check_tables(records, chain)
    known = {checkpoint.digest for checkpoint in checkpoints} | chain.given_up()
    if stray := next((file for digest, file in published.items() if digest not in known), None):
        raise Broken(
            min(int(stray.name[:9]), len(rows) + 1),
            f"checkpoints/{stray.name} is not in the database, so it has changed or the ledger was cut or rewritten",
        )
    return chain, lines, checkpoints


def check_files(store: Store, chain: Chain, only: Collection[str] | None = None) -> None:
    for path, (sequence, digest) in files_on_record(chain.entries).items():
        if (only is None or path in only) and (fault := fault_in(store.folder / path, digest)):
            raise Broken(sequence, f"the file {path} {fault}. {REMEDY.removesuffix('.')}")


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
