"""Checks a ledger's chain and signatures, wherever the ledger came from."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from insurance_monitor.documents import sha256
from insurance_monitor.governance.audit.narration import describe_loss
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

    def of_type(self, *types: str) -> list[dict[str, Any]]:
        return [entry for entry in self.entries if entry["type"] in types]

    def keys(self) -> list[dict[str, Any]]:
        return self.of_type("key_created", "key_rotated")

    def given_up(self) -> set[str]:
        """The digests of the checkpoints whose entries are recorded as lost."""
        return {digest for loss in self.of_type("loss_recorded") for digest in loss["data"]["checkpoints"]}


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


def files_on_record(entries: Iterable[dict[str, Any]]) -> dict[str, tuple[int, str]]:
    """Each file that should exist, with the entry that recorded it and its digest."""
    files: dict[str, tuple[int, str]] = {}
    for entry in entries:
        for path, digest in entry["data"].get("files", {}).items():
            files.setdefault(path, (entry["sequence"], digest))
        for path in entry["data"].get("lost" if entry["type"] == "loss_recorded" else "erased", ()):
            files.pop(path, None)
    return files


def _notes(chain: Chain) -> Iterator[str]:
    """What a verifier must know of a trail that holds together."""
    for entry in chain.of_type("key_rotated", "loss_recorded"):
        data, where = entry["data"], f"At entry {entry['sequence']}"
        if entry["type"] == "key_rotated" and data["lost"]:
            yield f"{where} a lost key was replaced without its signature."
        elif entry["type"] == "loss_recorded":
            yield f"{where}, {entry['actor']} recorded {describe_loss(data)}"
    if erased := [run for entry in chain.of_type("snapshots_erased") for run in entry["data"]["runs"]]:
        yield f"Their snapshots were erased, so these runs can no longer be replayed: {', '.join(erased)}."


def conclude(chain: Chain, evidence: Evidence) -> Verdict:
    """How far a chain that holds together is vouched for from outside."""
    keys, count, notes = chain.keys(), len(chain.entries), list(_notes(chain))
    lost = [key["sequence"] for key in keys if key["data"].get("lost")]
    but = " Part of the trail has been lost." if chain.of_type("loss_recorded") else ""
    held = [checkpoint for checkpoint in evidence.checkpoints if checkpoint.digest not in chain.given_up()]
    if len(held) < len(evidence.checkpoints):
        notes.append(
            "Some of the outside checkpoints are of entries that were lost, and vouch for nothing here."
        )
    for checkpoint in held:
        check_against(chain, checkpoint)
    anchored = max((checkpoint.sequence for checkpoint in held), default=0)
    signed = 0
    if evidence.public_key:
        known = [key["sequence"] for key in keys if key["data"]["public_key"] == evidence.public_key]
        if not known:
            raise Broken(1, "the ledger is signed with another key than the one given")
        signed = min((sequence - 1 for sequence in lost if sequence > known[0]), default=count)
    if anchored:
        later = f" The {count - anchored} later entries are consistent." if count > anchored else ""
        message = f"Verified through entry {anchored} against outside evidence.{later}"
    elif signed:
        notes.append(
            "A key alone cannot show that entries were removed from the end. An outside checkpoint can."
        )
        message = f"Verified through entry {signed} against the outside public key."
    else:
        message = f"Consistent through entry {count}, but not anchored outside by any key or checkpoint."
    through = anchored or signed or None
    return Verdict("verified" if through else "consistent", message + but, count, through, notes=notes)


def broken(failure: Broken) -> Verdict:
    where = f" at entry {failure.sequence}" if failure.sequence else ""
    return Verdict("broken", f"Broken{where}: {failure.why}.", broken_at=failure.sequence)
