"""The one history of which calibration was in force. It is read from the ledger, and only ever added to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from insurance_monitor.store.ledger import Ledger
from insurance_monitor.store.records import Records, Row

REVOCATIONS = ("calibration_rolled_back", "calibration_withdrawn", "calibration_lost")


@dataclass(frozen=True)
class Term:
    """A calibration, as the ledger recorded its making, in force from a date. With none, nothing was."""

    effective_from: date
    calibration: Row | None


def terms(records: Records) -> list[Term]:
    """In the order in which they were recorded."""
    entries = records.entries(
        "calibration_made", "calibration_put_in_force", "calibration_approved", *REVOCATIONS
    )
    entries = [each for each in entries if each["data"].get("peril") == records.peril]
    made = {each["data"]["version"]: each["data"] for each in entries if each["type"] == "calibration_made"}
    issues = [each["data"] for each in entries if each["type"] == "calibration_put_in_force"]
    undated = [made[issue["version"]] for issue in issues if "effective_from" not in issue]
    dated = [
        Term(date.fromisoformat(issue["effective_from"]), made.get(issue["version"]))
        for issue in issues
        if "effective_from" in issue
    ]
    return [*_terms_of_format_1(undated, entries), *dated]


def in_force(records: Records, on: date | None = None) -> Row | None:
    """By default, today."""
    begun = [term for term in terms(records) if term.effective_from <= (on or date.today())]
    return max(reversed(begun), key=lambda term: term.effective_from).calibration if begun else None


def put_in_force(ledger: Ledger, version: int | None, effective_from: date | None = None) -> None:
    """From today, unless it is the calibration of a month that is later than every month run before."""
    today = date.today()
    ledger.append("calibration_put_in_force", version=version, effective_from=effective_from or today)
    if effective_from and (in_force(ledger) or {}).get("version") != version:
        put_in_force(ledger, version)  # a decision was taken after that date, and its days stay its own


def revoke(ledger: Ledger, versions: Sequence[int], event: str, reason: str) -> Row | None:
    """Returns what is then in force: in place of a revoked calibration, the last before it that stands."""
    was = in_force(ledger)
    for version in versions:
        ledger.append(event, version=version, reason=reason)
    if not was or was["version"] not in versions:
        return was
    issued = {row["version"] for row in ledger.calibrations() if row["state"] == "issued"}
    standing = [each for term in terms(ledger) if (each := term.calibration) and each["version"] in issued]
    put_in_force(ledger, standing[-1]["version"] if standing else None)
    return in_force(ledger)


def calibration_history(records: Records) -> list[Row]:
    """Every calibration with the date on which it took force, if it did, and its state today."""
    rows = []
    for peril in [records.peril] if records.peril else records.perils():
        with records.about(peril):
            rows += _history_of_one_peril(records)
    return sorted(rows, key=lambda row: row["version"])


def _history_of_one_peril(records: Records) -> list[Row]:
    current = (in_force(records) or {}).get("version")
    began = {
        each["version"]: str(term.effective_from)
        for term in terms(records)[::-1]
        if (each := term.calibration)
    }
    return [
        row
        | {"in_force_from": began.get(row["version"])}
        | (
            {"state": "in force" if row["version"] == current else "replaced"}
            if row["state"] == "issued"
            else {}
        )
        for row in records.calibrations()
    ]


def _terms_of_format_1(issued: Sequence[Row], entries: Sequence[Row]) -> Iterator[Term]:
    """Format 1 gave no dates. The latest month's calibration applied, once approved and until revoked."""

    def days_of(*types: str) -> dict[int, str]:
        return {each["data"]["version"]: each["time"][:10] for each in entries if each["type"] in types}

    approved, revoked = days_of("calibration_approved"), days_of(*REVOCATIONS)
    spans = [
        (
            max(each["as_of"], approved.get(each["version"], "")),
            revoked.get(each["version"], str(date.max)),
            each,
        )
        for each in sorted(issued, key=lambda each: (each["as_of"], each["version"]))
    ]
    last = None
    for day in sorted({day for span in spans for day in span[:2]} - {str(date.max)}):
        applied = next((each for first, stop, each in reversed(spans) if first <= day < stop), None)
        if applied is not last:
            yield Term(date.fromisoformat(day), last := applied)
