"""The one JSON encoder, and its canonical form (RFC 8785), in which equal content has one digest."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date
from functools import cache
from typing import Any, TypeVar

import rfc8785
from pydantic import BaseModel, TypeAdapter

T = TypeVar("T")


def to_json(value: Any, digits: int | None = None) -> Any:
    """``value`` in JSON's own types, with floats cut to ``digits`` significant figures if given.

    JSON has no NaN or infinity, so those become the strings "nan", "inf" and "-inf". Nor can it be trusted
    with whole numbers from 2^53, which become their digits.
    """
    if isinstance(value, float):
        if not math.isfinite(value):
            return str(float(value))
        return float(value) if digits is None else float(f"{round(value, 9):.{digits}g}")
    if isinstance(value, int):
        return value if abs(value) < 2**53 else str(value)
    if isinstance(value, str):
        return value.replace("\x00", "\ufffd")  # PostgreSQL text cannot hold it
    if isinstance(value, list | tuple):
        return [to_json(item, digits) for item in value]
    if isinstance(value, Mapping | BaseModel):
        return {str(key): to_json(item, digits) for key, item in dict(value).items()}
    if is_dataclass(value):
        return {field.name: to_json(getattr(value, field.name), digits) for field in fields(value)}
    if isinstance(value, date):
        return value.isoformat()
    return to_json(value.tolist(), digits) if hasattr(value, "tolist") else value


def from_json(kind: type[T], document: Any) -> T:
    """Checked against the types that ``kind`` declares."""
    return _adapter(kind).validate_python(document)  # type: ignore[arg-type]


_adapter = cache(TypeAdapter)


def canonical(value: Any) -> bytes:
    return rfc8785.dumps(to_json(value))


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest(value: Any) -> str:
    return sha256(canonical(value))
