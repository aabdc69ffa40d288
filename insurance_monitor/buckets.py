"""A path in S3, Google Cloud Storage or Azure Blob Storage, with the part of pathlib that we use."""

import io
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from errno import ENOENT
from fnmatch import fnmatchcase
from functools import cache
from pathlib import PurePosixPath
from typing import Any, Literal, NamedTuple

from insurance_monitor.errors import MonitorError

# Each scheme, and how the names of the environment variables that configure it begin.
SCHEMES = {"s3": "AWS", "gs": "GOOGLE", "az": "AZURE", "abfs": "AZURE", "abfss": "AZURE"}
# Judgement: ride out a few seconds of trouble, and leave a longer outage to the scheduler's retries.
RETRIES = 5


class BucketError(MonitorError):
    """A bucket did not answer, or refused. It is no OSError, so that it never passes for a missing file."""


class Stat(NamedTuple):
    st_size: int


@dataclass(frozen=True)
class BucketPath:
    """``bucket`` is a URL with no path. A folder exists for as long as there is a file in it."""

    bucket: str
    key: str = ""

    def __str__(self) -> str:
        return f"{self.bucket}/{self.key}"

    def __truediv__(self, name: str) -> "BucketPath":
        return BucketPath(self.bucket, posixpath.normpath(posixpath.join("/", self.key, name)).lstrip("/"))

    @property
    def name(self) -> str:
        return PurePosixPath(self.key).name

    @property
    def stem(self) -> str:
        return PurePosixPath(self.key).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.key).suffix

    @property
    def parent(self) -> "BucketPath":
        return self / ".."

    def absolute(self) -> "BucketPath":
        return self

    def stat(self) -> Stat:
        with self._client() as client:
            return Stat(client.head(self.key)["size"])

    def is_file(self) -> bool:
        with suppress(FileNotFoundError):
            return bool(self.key and self.stat())
        return False

    def is_dir(self) -> bool:
        return any(self._listing())

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def glob(self, pattern: str) -> Iterator["BucketPath"]:
        """The files that match. Only the folders that could hold one are listed."""
        first, _, rest = pattern.partition("/")
        if rest and not set("*?[") & set(first):
            yield from (self / first).glob(rest)
            return
        files, folders = self._listing()
        if first == "**":
            yield from self.glob(rest or "*")
            rest = pattern
        for each in folders if rest else files:
            # As in a shell, a wildcard passes over hidden names.
            if fnmatchcase(each.name, first) and each.name.startswith(".") <= first.startswith("."):
                yield from each.glob(rest) if rest else [each]

    def read_bytes(self) -> bytes:
        with self._client() as client:
            return bytes(client.get(self.key).bytes())

    def open(self, mode: Literal["rb"]) -> io.BytesIO:
        return io.BytesIO(self.read_bytes())

    def read_text(self, encoding: str) -> str:
        return io.TextIOWrapper(self.open("rb"), encoding).read()

    def write_bytes(self, content: bytes) -> None:
        """A reader finds the whole file or none of it."""
        with self._client(missing=BucketError) as client:
            client.put(self.key, content)

    def unlink(self, missing_ok: Literal[True]) -> None:
        with suppress(FileNotFoundError), self._client() as client:
            client.delete(self.key)

    def _listing(self) -> tuple[list["BucketPath"], list["BucketPath"]]:
        """Files and folders. Consoles mark a folder with an empty object of its own name."""
        with self._client(missing=BucketError) as client:
            found = client.list_with_delimiter(self.key or None)
        files = [BucketPath(self.bucket, each["path"]) for each in found["objects"]]
        folders = [BucketPath(self.bucket, each) for each in found["common_prefixes"]]
        return [each for each in files if each != self], folders

    @contextmanager
    def _client(self, missing: type[Exception] = FileNotFoundError) -> Iterator[Any]:
        from obstore.exceptions import BaseError

        try:
            yield _connect(self.bucket)
        except BaseException as error:
            # The library panics at a malformed endpoint or key, with a class that cannot be imported.
            if (
                not isinstance(error, (BaseError, OSError, ValueError))
                and type(error).__name__ != "PanicException"
            ):
                raise
            if isinstance(error, FileNotFoundError) and missing is FileNotFoundError:
                raise FileNotFoundError(ENOENT, "No such file", str(self)) from None
            family = SCHEMES[self.bucket.partition(":")[0]]
            raise BucketError(
                f"Cannot use {self}: {_cause(str(error))}. Check the bucket's name, the network, and the credentials, "
                f"region and endpoint in the {family}_ environment variables. Then try again."
            ) from None


@cache
def _connect(bucket: str) -> Any:
    from obstore.store import from_url

    # Any `client_options` here would displace all those in the environment, such as proxies and time-outs.
    return from_url(bucket, retry_config={"max_retries": RETRIES})


def _cause(message: str) -> str:
    """The status and its code alone, because the rest of a refusal can quote keys and tokens."""
    if not (status := re.search(r"status code: (\d{3})", message)):
        return "no request was answered"
    code = re.search(r"<Code>(\w+)</Code>", message)
    return f"the server answered {status[1]}" + (f" ({code[1]})" if code else "")
