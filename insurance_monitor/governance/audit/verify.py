"""Verifies a store: its chain, its signatures, its files and its working tables."""

from collections.abc import Collection
from dataclasses import replace

from insurance_monitor.governance.audit.chain import (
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
from insurance_monitor.governance.audit.held_checkpoints import read_checkpoints
from insurance_monitor.governance.audit.signed_pages import check_signed_pages
from insurance_monitor.store import schema
from insurance_monitor.store.objects import REMEDY
from insurance_monitor.store.projection import key_of, working_rows
from insurance_monitor.store.records import Records
from insurance_monitor.store.signing import Checkpoint
from insurance_monitor.store.store import Store


def verify_store(store: Store, evidence: Evidence | None = None) -> Verdict:
    """Against the ``evidence``, and any checkpoints in the folder that the book names."""
    evidence = evidence or Evidence()
    outside = read_checkpoints(store.outside.held().values()) if store.outside else []
    try:
        chain = signed_chain(store)[0]
        check_files(store, chain)
        check_signed_pages(store, chain)
        return conclude(chain, replace(evidence, checkpoints=[*evidence.checkpoints, *outside]))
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
        if (only is None or path in only) and (fault := store.objects.fault_in(path, digest)):
            raise Broken(sequence, f"the file {path} {fault}. {REMEDY.removesuffix('.')}")


def _check_tables(records: Records, chain: Chain) -> None:
    for table, expected in working_rows(chain.entries).items():
        found = {tuple(key_of(table, row).values()): row for row in records.rows(table)}
        for key in {**expected, **found}:
            row, written_at = expected.get(key, (None, None))
            if found.get(key) != row:
                raise Broken(
                    written_at, f"row {'/'.join(map(str, key))} of {table.name} disagrees with the ledger"
                )
