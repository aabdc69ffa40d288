"""A folder of signed checkpoints, each written once."""

from collections.abc import Iterable
from pathlib import Path

from insurance_monitor.documents import sha256
from insurance_monitor.store.objects import write_whole
from insurance_monitor.store.signing import Checkpoint


class CheckpointFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def held(self) -> dict[str, Path]:
        """Each file, by the digest of its content."""
        return {sha256(file.read_bytes()): file for file in sorted(self.path.glob("[0-9]*.json"))}

    def publish(self, checkpoints: Iterable[Checkpoint]) -> None:
        """A ledger that goes on from a backup reuses entry numbers, and then a checkpoint takes a longer name."""
        for checkpoint in checkpoints:
            content, file = checkpoint.to_bytes(), self.path / f"{checkpoint.sequence:09d}.json"
            while file.exists() and file.read_bytes() != content:
                file = file.with_stem(f"{file.stem}-{checkpoint.hash[:8]}")
            if not file.exists():
                write_whole(file, content)
