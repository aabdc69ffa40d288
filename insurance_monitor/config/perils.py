"""The ``[perils.NAME]`` sections: each peril is the file's settings with its own laid over them."""

import re
from collections.abc import Mapping
from itertools import combinations
from typing import Any

from insurance_monitor.config.tables import ClaimSource, PolicySource, Source
from insurance_monitor.errors import ConfigError

OF_THE_WHOLE_BOOK = ("name", "currency", "store", "alerts")
MOST_PERILS, LONGEST_NAME = 30, 60  # size caps


def laid_over(document: Mapping[str, Any], origin: str) -> dict[str, dict[str, Any]]:
    """Each peril's whole document. Tables merge key by key, and any other value is replaced."""
    perils, shared = document["perils"], {key: each for key, each in document.items() if key != "perils"}
    if not isinstance(perils, dict) or not all(isinstance(own, dict) for own in perils.values()):
        raise ConfigError(f"{origin}: perils must be sections, one for each peril, such as [perils.damage].")
    if not 0 < len(perils) <= MOST_PERILS:
        raise ConfigError(f"{origin}: [perils] has {len(perils)} perils. Give from 1 to {MOST_PERILS}.")
    for name, own in perils.items():
        if not re.fullmatch(rf"[^\x00-\x1f]{{1,{LONGEST_NAME}}}", name) or not name.strip():
            raise ConfigError(
                f"{origin}: the peril {name!r} needs a name of 1 to {LONGEST_NAME} printable characters."
            )
        misplaced = [key for key in (*OF_THE_WHOLE_BOOK, "perils") if key in own]
        if isinstance(own.get("drift"), dict) and "false_alarm_rate" in own["drift"]:
            misplaced.append("drift.false_alarm_rate")
        if misplaced:
            raise ConfigError(
                f"{origin}: the peril '{name}' sets {misplaced[0]}, which belongs to the whole book. Move it out "
                "of [perils]."
            )
    return {name: _merged(shared, own) for name, own in perils.items()}


def _merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    both = [key for key in over if isinstance(over[key], dict) and isinstance(under.get(key), dict)]
    return {**under, **over, **{key: _merged(under[key], over[key]) for key in both}}


def refuse_shared_claims(sources: Mapping[str, ClaimSource], origin: str) -> None:
    """The total is a sum, so no claim's amount may belong to two perils."""
    for (first, ours), (second, theirs) in combinations(sources.items(), 2):
        amounts = {
            (each.columns.incurred, each.columns.paid, each.columns.outstanding) for each in (ours, theirs)
        }
        if len(amounts) == 1 and share_rows(ours, theirs):
            raise ConfigError(
                f"{origin}: the perils '{first}' and '{second}' can hold the same claims, which the total would "
                'count twice. Give each its own values of one column, as in claims.filter.peril = ["theft"].'
            )


def premium_counted_once(sources: Mapping[str, PolicySource], origin: str) -> dict[str, PolicySource]:
    """Perils that read one premium must divide it. If none of them asked for it, none of them has it."""

    def header(source: PolicySource) -> str:
        return (source.columns.premium or "premium").lower()

    settled = dict(sources)
    for name, source in sources.items():
        alike = {
            other: each
            for other, each in sources.items()
            if other == name or (header(each) == header(source) and share_rows(each, source))
        }
        if round(sum(each.premium_share for each in alike.values()), 6) <= 1:
            continue
        if any(each.columns.premium or "premium_share" in each.model_fields_set for each in alike.values()):
            raise ConfigError(
                f"{origin}: the perils {', '.join(alike)} take their premium from one column, which the total "
                "would count more than once. Give each its own policies.columns.premium, or a "
                "policies.premium_share so that the shares add up to 1 at most."
            )
        settled[name] = source.model_copy(update={"premium_share": 0.0})
    return settled


def share_rows(first: Source, second: Source) -> bool:
    """Whether some row could pass both filters."""

    def kept(source: Source) -> dict[str, set[str]]:
        return {
            header.lower(): {value.strip().lower() for value in values}
            for header, values in source.filter.items()
        }

    ours, theirs = kept(first), kept(second)
    return first.table == second.table and all(
        ours[header] & theirs[header] for header in ours.keys() & theirs
    )
