"""A folder of signed checkpoints, each written once."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from insurance_monitor.documents import sha256
from insurance_monitor.locations import Location
from insurance_monitor.store.objects import write_whole
from insurance_monitor.store.signing import Checkpoint

READERS = 16  # judgement: every write reads them all, and in a bucket each is a round trip


class CheckpointFolder:
    def __init__(self, path: Location) -> None:
        self.path = path

    def held(self) -> dict[str, Location]:
        """Each file, by the digest of its content."""
        files: list[Location] = sorted(self.path.glob("[0-9]*.json"), key=str)
        with ThreadPoolExecutor(READERS) as readers:
            return dict(readers.map(lambda file: (sha256(file.read_bytes()), file), files))

    def publish(self, checkpoints: Iterable[Checkpoint]) -> None:
        """A ledger that goes on from a backup reuses entry numbers, and then a checkpoint takes a longer name."""
        held = self.held()
        for checkpoint in (each for each in checkpoints if each.digest not in held):
            content, file = checkpoint.to_bytes(), self.path / f"{checkpoint.sequence:09d}.json"
            while file.is_file() and file.read_bytes() != content:
                file = self.path / f"{file.stem}-{checkpoint.hash[:8]}.json"
            if not file.is_file():
                write_whole(file, content)
