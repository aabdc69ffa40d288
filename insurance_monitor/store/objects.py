"""Files named by the SHA-256 of their content: written once, whole or not at all."""

import gzip
import hashlib
import io
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from insurance_monitor.buckets import SCHEMES, BucketPath
from insurance_monitor.documents import sha256, to_json
from insurance_monitor.errors import InputError, StoreError, TamperError
from insurance_monitor.locations import Location

if TYPE_CHECKING:
    import polars as pl

REMEDY = "Restore it from a backup or, if there is none, use `audit record-loss`."


def write_whole(path: Location, content: bytes, mode: int = 0o640) -> None:
    """After a crash or a full disk the file is either complete or as it was.

    It is no more readable than ``mode``, the umask and the file that it replaces all allow.
    """
    if isinstance(path, BucketPath):
        return path.write_bytes(content)
    if path.parts and path.parts[0] in [f"{scheme}:" for scheme in SCHEMES]:
        raise InputError(
            f"{path.name} can be written only to a local folder. Write it there, then upload it."
        )
    partial = path.with_name(f"{uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        mode &= path.stat().st_mode if path.exists() else mode
        try:
            with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:  # noqa: PTH123
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise StoreError(
            f"Cannot write {path}: {error.strerror}. Make room or fix the permissions, then try again."
        ) from None


class Objects:
    """An object's name is its path from the book's folder, as the ledger records it."""

    def __init__(self, root: Location) -> None:
        self._root = root

    def put(self, content: bytes, suffix: str) -> str:
        name = f"objects/{sha256(content)}{suffix}"
        if self.fault_in(name, digest_in(name)):  # a damaged copy is mended, never reused
            write_whole(self._root / name, content)
        return name

    def get(self, name: str, digest: str | None = None) -> bytes:
        """An object or, given the digest that the ledger has for it, any other stored file."""
        try:
            content = (self._root / name).read_bytes()
        except FileNotFoundError:
            raise TamperError(f"The stored file {name} is missing. {REMEDY}") from None
        if sha256(content) != (digest or digest_in(name)):
            raise TamperError(f"The stored file {name} has changed. {REMEDY}")
        return content

    def fault_in(self, name: str, digest: str) -> str | None:
        """How a file differs from the one that was recorded, if it does."""
        try:
            with (self._root / name).open("rb") as file:
                return None if hashlib.file_digest(file, "sha256").hexdigest() == digest else "has changed"
        except FileNotFoundError:
            return "is missing"

    def location(self, name: str) -> str:
        """Where a person finds it."""
        return str(self._root / name)

    def put_frame(self, rows: "pl.DataFrame") -> str:
        """Equal rows give equal bytes, whatever their chunks."""
        content = io.BytesIO()
        rows.rechunk().write_parquet(content, compression_level=1, statistics=False)
        return self.put(content.getvalue(), ".parquet")

    def put_json(self, document: Any) -> str:
        text = json.dumps(to_json(document), separators=(",", ":"))
        return self.put(gzip.compress(text.encode(), mtime=0), ".json.gz")

    def get_json(self, name: str) -> Any:
        return json.loads(gzip.decompress(self.get(name)))


def digest_in(name: str) -> str:
    return Path(name).name.partition(".")[0]


def listed(*names: str) -> dict[str, str]:
    """Objects as a ledger entry lists its files: path to digest."""
    return {name: digest_in(name) for name in names}
