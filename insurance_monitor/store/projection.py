"""What each ledger entry does to the working tables.

Appending applies these changes to the database. Verifying applies them afresh and compares.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sqlalchemy import Table

from insurance_monitor.store import schema

Change = tuple[Table, dict[str, Any]]


def changes(entry: Mapping[str, Any]) -> Iterator[Change]:
    """Rows to insert or update, each with its key and the columns that change."""
    data, kind, day = entry["data"], entry["type"], entry["time"][:10]

    def given(*names: str) -> dict[str, Any]:
        return {name: data[name] for name in names}

    decision = {"decided_by": entry["actor"], "reason": data.get("reason")}
    peril = {"peril": data.get("peril")}
    match kind:
        case "key_created" | "key_rotated":
            yield schema.signing_keys, given("public_key") | {"sequence": entry["sequence"]}
        case "run_completed" | "run_blocked":
            run = given(
                "run_id", "version", "as_of", "input_digest", "result_digest", "inputs", "result", "report"
            )
            yield (
                schema.runs,
                run
                | {
                    "status": kind.removeprefix("run_"),
                    "recorded_at": entry["time"],
                    "sequence": entry["sequence"],
                }
                | (given("perils") if "perils" in data else {}),
            )
        case "snapshots_erased":
            for run_id in data["runs"]:
                yield schema.runs, {"run_id": run_id, "erased_at": entry["time"]}
        case "run_withdrawn":
            yield schema.runs, given("run_id") | {"withdrawn_at": entry["time"]}
        case "findings_recorded":
            for position, finding in enumerate(data["findings"]):
                row = {name: finding[name] for name in ("kind", "status", "segment", "message")}
                row["peril"] = finding.get("peril")
                yield (
                    schema.findings,
                    row | given("run_id") | {"position": position, "check_name": finding["check"]},
                )
        case "calibration_made":
            yield (
                schema.calibrations,
                given("version", "accident_year", "run_id", "as_of", "file", "state") | peril,
            )
        case "calibration_put_in_force" if data["version"]:
            yield schema.calibrations, given("version") | {"state": "issued"}
        case "calibration_approved":
            yield schema.calibrations, given("version") | decision | {"approved_on": day}
        case "calibration_rejected" | "calibration_lapsed":
            yield (
                schema.calibrations,
                given("version") | decision | {"state": kind.removeprefix("calibration_")},
            )
        case "calibration_rolled_back" | "calibration_withdrawn" | "calibration_lost":
            state = kind.removeprefix("calibration_").replace("_", " ")
            yield schema.calibrations, given("version") | decision | {"state": state, "rolled_back_on": day}
        case "alert_opened":
            identity = {name: data["finding"][name] for name in ("kind", "segment")}
            yield (
                schema.alerts,
                given("alert", "finding") | identity | peril | {"state": "open", "opened_on": data["as_of"]},
            )
        case "alert_continued":
            yield schema.alerts, given("alert", "finding")
        case "alert_acknowledged":
            yield (
                schema.alerts,
                given("alert", "reason") | {"state": "acknowledged", "acknowledged_by": entry["actor"]},
            )
        case "alert_silenced":
            yield schema.alerts, given("alert") | {"silenced_until": data["until"]}
        case "alert_passed" | "alert_withdrawn" | "alert_retired":
            yield schema.alerts, given("alert") | {"state": "resolved", "resolved_on": data["as_of"]}
        case "alert_resolved":
            yield (
                schema.alerts,
                given("alert") | decision | {"state": "resolved", "resolved_on": data["as_of"]},
            )
        case "message_queued":
            waiting = {"sequence": entry["sequence"], "state": "waiting", "attempts": 0, "delivered_to": []}
            yield schema.outbox, given("title", "body") | waiting
        case "message_delivered" | "delivery_failed":
            state = "delivered" if kind == "message_delivered" else "waiting"
            yield (
                schema.outbox,
                given("attempts", "delivered_to") | {"sequence": data["message"], "state": state},
            )


def key_of(table: Table, row: Mapping[str, Any]) -> dict[str, Any]:
    return {column.name: row[column.name] for column in table.primary_key if column.name != "book"}


def working_rows(
    entries: Iterable[Mapping[str, Any]],
) -> dict[Table, dict[tuple[Any, ...], tuple[dict[str, Any], int]]]:
    """The working tables that these entries lead to: each row by its key, with the entry that last wrote it."""
    tables: dict[Table, dict[tuple[Any, ...], tuple[dict[str, Any], int]]] = {
        table: {} for table in schema.WORKING_TABLES
    }
    for entry in entries:
        for table, row in changes(entry):
            key, blank = (
                tuple(key_of(table, row).values()),
                dict.fromkeys(table.c.keys()) | {"book": entry["book"]},
            )
            tables[table][key] = tables[table].get(key, (blank,))[0] | row, entry["sequence"]
    return tables
