"""Where two JSON documents differ: settings before and after, or figures recorded and recomputed."""

from collections.abc import Iterator
from typing import Any


def differences(before: Any, after: Any, name: str = "") -> Iterator[dict[str, Any]]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in {**before, **after}:
            yield from differences(before.get(key), after.get(key), f"{name}.{key}".lstrip("."))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from differences(*pair, f"{name}[{index}]")
    elif before != after:
        yield {"name": name, "before": before, "after": after}
