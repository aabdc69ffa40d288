"""The short account of a recorded run, as the JSON that commands print."""

from typing import Any

from insurance_monitor.checks.model_changes.results import ModelResult
from insurance_monitor.documents import to_json
from insurance_monitor.governance.audit.differences import differences
from insurance_monitor.governance.in_force import in_force
from insurance_monitor.indication.relativities import table_files
from insurance_monitor.models.versions import Version
from insurance_monitor.report.wording.indication import advice
from insurance_monitor.report.wording.models import describe_change
from insurance_monitor.results.inputs import RunInputs
from insurance_monitor.results.outputs import RunResult
from insurance_monitor.results.reading import read_inputs, read_result
from insurance_monitor.store.records import Row
from insurance_monitor.store.store import Store

Summary = dict[str, Any]


def summarise(store: Store, run: Row) -> Summary:
    inputs, result = read_inputs(store.objects, run["inputs"]), read_result(store.objects, run["result"])
    with store.read() as records:
        is_past, lost = records.has_completed_after(run["as_of"]), store.lost_files(records)
        standing = [
            {"alert": row["alert"], "state": row["state"], "advice": None, **row["finding"]}
            for row in records.alerts()
        ]
        made = next((row for row in records.calibrations() if row["run_id"] == run["run_id"]), None)
        current = (in_force(records) or {}).get("version")
    earlier, calibration, restated = inputs.prior.superseded, None, None
    if made and result.figures.calibration:
        calibration = {name: made[name] for name in ("accident_year", "version", "state")}
        calibration |= {"years": result.figures.calibration.years, "in_force": made["version"] == current}
        calibration["held_because"] = result.held_because
    if earlier and earlier not in lost:
        restated = list(differences(_key_figures(read_result(store.objects, earlier)), _key_figures(result)))
    return to_json(
        {
            "book": store.book,
            **{name: run[name] for name in ("as_of", "status", "run_id", "version", "result_digest")},
            "model": _model(inputs.versions[-1], result),
            "indication": _indication(store, run, inputs, result),
            "events": result.figures.events.listed,
            "development": _development(result),
            "calibration": calibration,
            "coverage": result.coverage,
            "alerts": result.open_alerts if is_past else standing,
            "warnings": [finding.message for finding in result.findings if finding.status == "warn"],
            "reconciliation": inputs.reconciliation,
            "restated": restated,
            "report": store.objects.location(run["report"]),
        }
    )


def _indication(store: Store, run: Row, inputs: RunInputs, result: RunResult) -> dict[str, Any] | None:
    if not (indication := result.figures.indication):
        return None
    folder = run["report"].rpartition("/")[0]
    files = table_files(indication, inputs.settings.model.parts, result.as_of)
    tables = {measure: store.objects.location(f"{folder}/{name}") for measure, name in files.items()}
    return vars(indication) | {"text": advice(indication, inputs.settings.currency), "tables": tables}


def _model(version: Version, result: RunResult) -> dict[str, Any]:
    model = result.figures.model or ModelResult(version.label)
    named = {
        name: getattr(version, name) for name in ("identity", "name", "trained_through", "in_force_from")
    }
    shown = ("measure", "since", "origin", "kind", "move")
    changes = [
        {name: getattr(each, name) for name in shown} | {"description": describe_change(each)}
        for each in model.changes
    ]
    return named | {
        "label": model.label,
        "changes": changes,
        "as_sold": model.as_sold,
        "mended": model.mended,
    }


def _development(result: RunResult) -> list[dict[str, Any]]:
    """A book without amounts is developed in claims."""
    return [
        vars(year) | {"measure": "incurred"}
        if year.reported is not None
        else vars(year)
        | {"measure": "count", "reported": year.reported_count, "ultimate": year.ultimate_count}
        for year in (result.figures.development.years if result.figures.development else [])
    ]


def _key_figures(result: RunResult) -> dict[str, Any]:
    ultimates = {
        str(year["accident_year"]): year["ultimate"] and round(year["ultimate"])
        for year in _development(result)
    }
    alerts = sorted(f"{alert.kind} {alert.segment or ''}".strip() for alert in result.open_alerts)
    return {"status": result.status, "ultimate": ultimates, "alerts": ", ".join(alerts)}
