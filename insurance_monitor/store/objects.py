"""Files named by the SHA-256 of their content: written once, whole or not at all."""

import gzip
import io
import json
import os
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Any

from insurance_monitor.errors import StoreError, TamperError
from insurance_monitor.store.documents import plain, sha256

if TYPE_CHECKING:
    import polars as pl


def write_whole(path: Path, content: bytes, mode: int = 0o640) -> None:
    """After a crash or a full disk the file is either complete or as it was."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=path.parent, suffix=".partial", delete=False) as partial:
            try:
                partial.write(content)
                partial.flush()
                os.fsync(partial.fileno())
                Path(partial.name).chmod(mode)
                Path(partial.name).replace(path)
            finally:
                Path(partial.name).unlink(missing_ok=True)
    except OSError as error:
        raise StoreError(
            f"Cannot write {path}: {error.strerror}. Make room or fix the permissions, then try again."
        ) from None


class Objects:
    """An object's name is its path from the book's folder, as the ledger records it."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, content: bytes, suffix: str) -> str:
        name = f"objects/{sha256(content)}{suffix}"
        if not (self._root / name).exists():
            write_whole(self._root / name, content)
        return name

    def get(self, name: str) -> bytes:
        try:
            content = (self._root / name).read_bytes()
        except FileNotFoundError:
            raise TamperError(f"The stored file {name} is missing. Restore it from a backup.") from None
        if sha256(content) != digest_in(name):
            raise TamperError(f"The stored file {name} has changed. Restore it from a backup.")
        return content

    def put_frame(self, rows: "pl.DataFrame") -> str:
        """Equal rows give equal bytes, whatever their chunks."""
        content = io.BytesIO()
        rows.rechunk().write_parquet(content, compression_level=1, statistics=False)
        return self.put(content.getvalue(), ".parquet")

    def put_json(self, document: Any) -> str:
        text = json.dumps(plain(document), separators=(",", ":"))
        return self.put(gzip.compress(text.encode(), mtime=0), ".json.gz")

    def get_json(self, name: str) -> Any:
        return json.loads(gzip.decompress(self.get(name)))


def digest_in(name: str) -> str:
    return Path(name).name.partition(".")[0]


def listed(*names: str) -> dict[str, str]:
    """Objects as a ledger entry lists its files: path to digest."""
    return {name: digest_in(name) for name in names}
