"""Ed25519 keys, and the checkpoints they sign."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from insurance_monitor.documents import canonical, sha256
from insurance_monitor.errors import ConfigError, StoreError, TamperError
from insurance_monitor.store.objects import write_whole
from insurance_monitor.store.urls import airflow_connection

KEY_VARIABLE = "INSURANCE_MONITOR_SIGNING_KEY"
NEW_KEY_VARIABLE = "INSURANCE_MONITOR_NEW_SIGNING_KEY"


def public_key_of(key: Ed25519PrivateKey) -> str:
    return key.public_key().public_bytes_raw().hex()


def is_signed(message: bytes, signature: str, public_key: str) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key)).verify(
            bytes.fromhex(signature), message
        )
    except (InvalidSignature, ValueError, TypeError):
        return False
    return True


@dataclass(frozen=True)
class Checkpoint:
    """A signed statement that entry ``sequence`` of a book's ledger has this hash."""

    book: str
    sequence: int
    hash: str
    public_key: str
    signature: str

    @classmethod
    def sign(cls, book: str, sequence: int, entry_hash: str, key: Ed25519PrivateKey) -> Self:
        signature = key.sign(_statement(book, sequence, entry_hash)).hex()
        return cls(book, sequence, entry_hash, public_key_of(key), signature)

    @property
    def is_authentic(self) -> bool:
        return is_signed(_statement(self.book, self.sequence, self.hash), self.signature, self.public_key)

    @property
    def digest(self) -> str:
        return sha256(self.to_bytes())

    def to_bytes(self) -> bytes:
        return canonical(asdict(self))

    @classmethod
    def from_bytes(cls, content: bytes | str) -> Self:
        try:
            return cls(**json.loads(content))
        except (ValueError, TypeError):
            raise TamperError("A checkpoint is malformed.") from None


def _statement(book: str, sequence: int, entry_hash: str) -> bytes:
    return f"insurance-monitor checkpoint\n{book}\n{sequence}\n{entry_hash}".encode()


class Keys:
    """Private keys come from the environment or, given a ``folder``, from files that only their owner can read."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    def require(self, variable: str = KEY_VARIABLE) -> None:
        if not self._folder and not _from_environment(variable):
            raise ConfigError(
                f"[store] folder is in a bucket, where no signing key is kept, and {variable} is not set. Set it to "
                "64 hexadecimal digits, as `openssl rand -hex 32` gives, or to airflow:CONNECTION."
            )

    def create(self, variable: str = KEY_VARIABLE) -> Ed25519PrivateKey:
        self.require(variable)
        if key := _from_environment(variable):
            return key
        assert self._folder
        key = Ed25519PrivateKey.generate()
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(
            _file(self._folder, public_key_of(key)), key.private_bytes_raw().hex().encode(), mode=0o600
        )
        return key

    def find(self, public_key: str) -> Ed25519PrivateKey:
        if (key := _from_environment(KEY_VARIABLE)) and public_key_of(key) == public_key:
            return key
        if self._folder:
            with suppress(OSError, ValueError):
                key = Ed25519PrivateKey.from_private_bytes(
                    bytes.fromhex(_file(self._folder, public_key).read_text())
                )
                if public_key_of(key) == public_key:
                    return key
        elsewhere = f" or readable in {self._folder}" if self._folder else ""
        raise StoreError(
            f"The signing key {public_key[:16]} is not in {KEY_VARIABLE}{elsewhere}. "
            "Restore it, or if it is lost for good use `audit rotate-key --lost`."
        )

    def destroy(self, public_key: str) -> None:
        if self._folder:
            _file(self._folder, public_key).unlink(missing_ok=True)


def _file(folder: Path, public_key: str) -> Path:
    return folder / f"{public_key[:16]}.key"


def _from_environment(variable: str) -> Ed25519PrivateKey | None:
    if not (text := os.environ.get(variable)):
        return None
    if text.startswith("airflow:"):
        variable, text = f"The password of {text}", airflow_connection(text).password or ""
    try:
        return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(text))
    except ValueError:
        raise ConfigError(
            f"{variable} must be 64 hexadecimal digits, as `openssl rand -hex 32` gives."
        ) from None
