"""Canonical JSON (RFC 8785), so that equal content has equal bytes and one digest."""

import hashlib
import math
from collections.abc import Mapping
from datetime import date
from typing import Any

import rfc8785


def plain(value: Any, digits: int | None = None) -> Any:
    """``value`` in JSON's own types, with floats cut to ``digits`` significant figures if given.

    JSON has no NaN or infinity, so those become the strings "nan", "inf" and "-inf". Nor can it be trusted
    with whole numbers from 2^53, which become their digits.
    """
    if isinstance(value, int) and abs(value) >= 2**53:
        return str(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            return str(float(value))
        return float(value) if digits is None else float(f"{round(value, 9):.{digits}g}")
    if isinstance(value, str):
        return value.replace("\x00", "\ufffd")  # PostgreSQL text cannot hold it
    if isinstance(value, list | tuple):
        return [plain(item, digits) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain(item, digits) for key, item in value.items()}
    if isinstance(value, date):
        return value.isoformat()
    return plain(value.tolist(), digits) if hasattr(value, "tolist") else value


def canonical(value: Any) -> bytes:
    return rfc8785.dumps(plain(value))


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest(value: Any) -> str:
    return sha256(canonical(value))
