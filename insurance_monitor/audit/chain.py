"""Checks a ledger's chain and signatures, wherever the ledger came from."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from insurance_monitor.errors import InputError
from insurance_monitor.store.documents import sha256
from insurance_monitor.store.ledger import GENESIS
from insurance_monitor.store.signing import Checkpoint


class Broken(Exception):
    """The trail fails at an entry, or (None) in something that belongs to no entry."""

    def __init__(self, sequence: int | None, why: str) -> None:
        self.sequence, self.why = sequence, why


@dataclass(frozen=True)
class Evidence:
    """What a verifier holds apart from the store."""

    public_key: str | None = None
    checkpoints: Sequence[Checkpoint] = ()


@dataclass(frozen=True)
class Verdict:
    status: Literal["verified", "consistent", "broken"]
    message: str
    entries: int = 0
    anchored_through: int | None = None
    broken_at: int | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Chain:
    """Entries whose links hold, with their hashes."""

    book: str
    entries: list[dict[str, Any]]
    hashes: list[str]

    def keys(self) -> list[dict[str, Any]]:
        return [entry for entry in self.entries if entry["type"] in ("key_created", "key_rotated")]


def follow_chain(book: str, lines: Iterable[bytes], recorded: Sequence[str] = ()) -> Chain:
    """``recorded`` are the hashes stored beside the entries, which place an edit exactly."""
    chain = Chain(book, [], [])
    for sequence, line in enumerate(lines, start=1):
        try:
            entry = json.loads(line)
            found = entry["sequence"], entry["book"], entry["previous"]
        except (ValueError, KeyError, TypeError):
            raise Broken(sequence, "it is not a ledger entry") from None
        if found[0] != sequence:
            raise Broken(
                sequence, f"entry {found[0]} stands in its place: entries were removed, added or reordered"
            )
        if found[1] != book:
            raise Broken(sequence, f"it belongs to the book {found[1]!r}")
        entry_hash = sha256(line)
        if recorded and entry_hash != recorded[sequence - 1]:
            raise Broken(sequence, "it has been edited")
        if found[2] != (chain.hashes[-1] if chain.hashes else GENESIS):
            raise Broken(
                max(sequence - 1, 1), "the entry after it does not link to it, so one of the two was edited"
            )
        chain.entries.append(entry)
        chain.hashes.append(entry_hash)
    if not chain.entries or chain.entries[0].get("type") != "key_created":
        raise Broken(1, "the ledger is empty or does not begin with its key")
    return chain


def check_signatures(chain: Chain, checkpoints: Sequence[Checkpoint]) -> None:
    """Each checkpoint is by the key then in force; every handover, and the last entry, has one."""
    keys = chain.keys()
    for checkpoint in checkpoints:
        check_against(chain, checkpoint)
        # The old key signs its own handover, unless it was lost.
        in_force = [
            key for key in keys if key["sequence"] < checkpoint.sequence + key["data"].get("lost", False)
        ]
        if not in_force or checkpoint.public_key != in_force[-1]["data"]["public_key"]:
            raise Broken(
                checkpoint.sequence, "its checkpoint is signed by a key that the ledger did not have in force"
            )
    signed = {checkpoint.sequence for checkpoint in checkpoints}
    if unsigned := [key["sequence"] for key in keys[1:] if key["sequence"] not in signed]:
        raise Broken(unsigned[0], "the change of key is not signed")
    if len(chain.entries) not in signed:
        raise Broken(
            max(signed, default=0) + 1, "no checkpoint covers it: it was added, or later entries were removed"
        )


def check_against(chain: Chain, checkpoint: Checkpoint) -> None:
    if checkpoint.book != chain.book:
        raise Broken(None, f"a checkpoint is for the book {checkpoint.book!r}")
    if not checkpoint.is_authentic:
        raise Broken(checkpoint.sequence, "its checkpoint's signature is not valid")
    if checkpoint.sequence > len(chain.entries):
        raise Broken(
            len(chain.entries) + 1, f"the ledger was cut short: entry {checkpoint.sequence} was signed"
        )
    if checkpoint.hash != chain.hashes[checkpoint.sequence - 1]:
        raise Broken(
            checkpoint.sequence, "it differs from its checkpoint: the ledger was rewritten at or before it"
        )


def files_on_record(chain: Chain) -> dict[str, tuple[int, str]]:
    """Each file that should exist, with the entry that recorded it and its digest."""
    files: dict[str, tuple[int, str]] = {}
    for entry in chain.entries:
        for path, digest in entry["data"].get("files", {}).items():
            files.setdefault(path, (entry["sequence"], digest))
        for path in entry["data"].get("erased", ()):
            files.pop(path, None)
    return files


def conclude(chain: Chain, evidence: Evidence) -> Verdict:
    """How far a chain that holds together is vouched for from outside."""
    keys, count = chain.keys(), len(chain.entries)
    lost = [key["sequence"] for key in keys if key["data"].get("lost")]
    notes = [f"At entry {sequence} a lost key was replaced without its signature." for sequence in lost]
    erased = [
        run for entry in chain.entries if entry["type"] == "snapshots_erased" for run in entry["data"]["runs"]
    ]
    if erased:
        notes.append(
            f"Their snapshots were erased, so these runs can no longer be replayed: {', '.join(erased)}."
        )
    for checkpoint in evidence.checkpoints:
        check_against(chain, checkpoint)
    anchored = max((checkpoint.sequence for checkpoint in evidence.checkpoints), default=0)
    signed = 0
    if evidence.public_key:
        known = [key["sequence"] for key in keys if key["data"]["public_key"] == evidence.public_key]
        if not known:
            raise Broken(1, "the ledger is signed with another key than the one given")
        signed = min((sequence - 1 for sequence in lost if sequence > known[0]), default=count)
    if anchored:
        later = f" The {count - anchored} later entries are consistent." if count > anchored else ""
        return Verdict(
            "verified",
            f"Verified through entry {anchored} against outside evidence.{later}",
            count,
            anchored,
            None,
            notes,
        )
    if signed:
        notes.append(
            "A key alone cannot show that entries were removed from the end. An outside checkpoint can."
        )
        return Verdict(
            "verified",
            f"Verified through entry {signed} against the outside public key.",
            count,
            signed,
            None,
            notes,
        )
    message = (
        f"Consistent through entry {count}, but not anchored outside: no outside key or checkpoint was given."
    )
    return Verdict("consistent", message, count, notes=notes)


def broken(failure: Broken) -> Verdict:
    where = f" at entry {failure.sequence}" if failure.sequence else ""
    return Verdict("broken", f"Broken{where}: {failure.why}.", broken_at=failure.sequence)


def read_checkpoints(paths: Iterable[Path]) -> list[Checkpoint]:
    """Checkpoints from files, folders of them, or a saved monthly message that quotes one."""
    found: list[Checkpoint] = []
    for path in paths:
        texts = [
            file.read_text(errors="replace")
            for file in (sorted(path.glob("*.json")) if path.is_dir() else [path])
        ]
        quoted = [match for text in texts for match in re.findall(r'\{"book":.*?"signature":"\w+"\}', text)]
        if not quoted:
            raise InputError(
                f"{path} holds no checkpoint. Give a checkpoint file, or one book's folder of them."
            )
        found += map(Checkpoint.from_bytes, quoted)
    return found
