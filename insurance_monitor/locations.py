"""Where a setting or an argument points: to a local path, or into a bucket."""

import os
import re
from glob import glob
from pathlib import Path

from insurance_monitor.buckets import SCHEMES, BucketPath
from insurance_monitor.errors import ConfigError

Location = Path | BucketPath
URL = re.compile(r"([a-zA-Z][\w+]+)://([^/]*)(.*)", re.DOTALL)


def locate(setting: str | Location, beside: Location = Path()) -> Location:
    """A relative path starts at the folder ``beside``, wherever that is.

    >>> str(locate("../claims.csv", locate("s3://pricing/books/motor")))
    's3://pricing/books/claims.csv'
    """
    start, rest = _split(str(setting), beside)
    return start / rest


def matching(pattern: str, beside: Location) -> list[Location]:
    """In the order of their names. Wildcards count in the pattern, and not in the name of ``beside``."""
    start, rest = _split(pattern, beside)
    if isinstance(start, BucketPath):
        return sorted(set(start.glob(rest)), key=str)
    return [start / name for name in sorted(glob(rest, root_dir=start, recursive=True))]  # noqa: PTH207


def url_fault(text: str) -> str | None:
    """What is wrong with a bucket's URL, without quoting it. Settings go on the ledger, so it may hold no secret."""
    if not (url := URL.fullmatch(text)) or url[1].lower() not in SCHEMES:
        return None
    name = r"[\w.-]+(@[\w.-]+)?" if url[1].lower().startswith("abfs") else r"[\w.-]+"
    if re.fullmatch(name, url[2]) and not re.search(r"\?[\w-]+=", url[3]):
        return None
    return (
        f"a URL must be like {url[1]}://bucket/path, with no credentials, port or query. "
        f"Give credentials and endpoints in the {SCHEMES[url[1].lower()]}_ environment variables."
    )


def _split(text: str, beside: Location) -> tuple[Location, str]:
    if not (url := URL.fullmatch(text)):
        text = os.path.expanduser(text)  # noqa: PTH111 (pathlib's raises for a name such as ~old.csv)
        return Path() if Path(text).is_absolute() else beside, text
    if url[1].lower() not in SCHEMES:
        raise ConfigError(
            f"A {url[1]}:// URL cannot be opened. Give a path, or an s3://, gs:// or az:// URL."
        )
    if fault := url_fault(text):
        raise ConfigError(fault[0].upper() + fault[1:])
    return BucketPath(f"{url[1].lower()}://{url[2]}"), url[3].lstrip("/")
