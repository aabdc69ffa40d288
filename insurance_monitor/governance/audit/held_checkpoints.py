"""Finds the checkpoints in what a verifier has kept: files, folders of them, e-mails and webhook bodies."""

import email
import email.policy
import html
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import parse_qsl

from insurance_monitor.errors import InputError
from insurance_monitor.locations import Location, matching
from insurance_monitor.store.signing import Checkpoint

QUOTED = re.compile(
    r'\{"book":"(?:[^"\\]|\\.)*","hash":"\w+","public_key":"\w+","sequence":\d+,"signature":"\w+"\}'
)


def read_checkpoints(paths: Iterable[Location]) -> list[Checkpoint]:
    found: list[Checkpoint] = []
    for path in paths:
        files = [each for each in (matching("*", path) if path.is_dir() else [path]) if each.is_file()]
        quoted = [match for file in files for match in _quoted_in(file.read_bytes())]
        if not quoted:
            raise InputError(
                f"{path} holds no checkpoint. Give a saved message, a checkpoint file or a folder of them."
            )
        found += map(Checkpoint.from_bytes, quoted)
    return found


def _quoted_in(content: bytes) -> list[str]:
    return next(filter(None, map(QUOTED.findall, _texts(content))), [])


def _texts(content: bytes) -> Iterator[str]:
    """The message out of each wrapping in which it is sent: e-mail, none, JSON, XML and a form."""
    mail = email.message_from_bytes(content, policy=email.policy.default)
    if "content-type" in mail:
        for part in mail.walk():
            if part.get_content_maintype() == "text":
                yield (
                    html.unescape(part.get_content())
                    if part.get_content_subtype() == "html"
                    else part.get_content()
                )
    yield (text := content.decode("utf-8-sig", errors="replace"))
    with suppress(ValueError, AttributeError):
        yield from map(str, json.loads(text).values())
    yield html.unescape(text)
    yield from (value for _, value in parse_qsl(text))
