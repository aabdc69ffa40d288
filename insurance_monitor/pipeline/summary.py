"""The short account of a recorded run, as the JSON that commands print."""

from typing import Any

from insurance_monitor.checks.model_changes.results import ModelResult
from insurance_monitor.checks.premium.results import Written, YearLossRatio
from insurance_monitor.documents import to_json
from insurance_monitor.forecasting.results import Forecast
from insurance_monitor.governance.audit.differences import differences
from insurance_monitor.governance.in_force import in_force
from insurance_monitor.indication.relativities import table_files
from insurance_monitor.models.versions import Version
from insurance_monitor.report.files import file_of
from insurance_monitor.report.wording.indication import advice
from insurance_monitor.report.wording.models import describe_change
from insurance_monitor.report.wording.perils import total_change, unassigned
from insurance_monitor.results.inputs import RunInputs
from insurance_monitor.results.outputs import RunResult
from insurance_monitor.results.reading import read_inputs, read_perils, read_result
from insurance_monitor.store.perils import store_of
from insurance_monitor.store.records import Row, by_peril
from insurance_monitor.store.store import Store

Summary = dict[str, Any]


def summarise(store: Store, run: Row) -> Summary:
    if not run["perils"]:
        return _of_one_peril(store, run)
    inputs, result = read_perils(store.objects, run)
    perils = {peril: _of_one_peril(store_of(store, peril), own) for peril, own in by_peril(run).items()}
    for peril, own in perils.items():
        own["alerts"] = [alert | {"peril": peril} for alert in own["alerts"]]
    total, made = result.total, [own["calibration"] for own in perils.values() if own["calibration"]]
    years = [vars(year) | {"measure": "incurred", "complete": not total.missing} for year in total.years]
    warnings = [f"{peril}: {warning}" for peril, own in perils.items() for warning in own["warnings"]]
    return to_json(
        {
            "book": store.book,
            **{name: run[name] for name in ("as_of", "status", "run_id", "version", "result_digest")},
            "development": _with_loss_ratios(years, total.loss_ratios),
            "missing_from_total": total.missing,
            "written": _written(total.written),
            "indication": {"change": total.change, "shares": total.shares, "text": total_change(total)}
            if total.shares
            else None,
            "forecast": total.forecast and forecast_document(total.forecast),
            "unassigned_claims": inputs.unassigned,
            # One that awaits approval speaks for the run, since it is the one that needs something done.
            "calibration": min(made, key=lambda each: each["state"] != "pending", default=None),
            "alerts": [alert for own in perils.values() for alert in own["alerts"]],
            "warnings": [*(unassigned(each, inputs.currency) for each in inputs.unassigned), *warnings],
            "report": store.objects.location(run["report"]),
            "perils": perils,
        }
    )


def _of_one_peril(store: Store, run: Row) -> Summary:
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
            "forecast": result.figures.outlook and forecast_document(result.figures.outlook.forecast),
            "events": result.figures.events.listed,
            "development": _development(result),
            "written": _written(result.figures.premium.written if result.figures.premium else None),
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
    tables = {
        measure: store.objects.location(f"{folder}/{file_of(inputs.peril, name)}")
        for measure, name in files.items()
    }
    return vars(indication) | {"text": advice(indication, inputs.settings.currency), "tables": tables}


def forecast_document(made: Forecast) -> dict[str, Any]:
    perils = {peril: forecast_document(own) for peril, own in made.perils.items()}
    return vars(made) | {"loss_ratio": made.loss_ratio, "perils": perils}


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
    years = [
        vars(year) | {"measure": "incurred"}
        if year.reported is not None
        else vars(year)
        | {"measure": "count", "reported": year.reported_count, "ultimate": year.ultimate_count}
        for year in (result.figures.development.years if result.figures.development else [])
    ]
    return _with_loss_ratios(years, result.figures.premium.years if result.figures.premium else [])


def _with_loss_ratios(years: list[dict[str, Any]], ratios: list[YearLossRatio]) -> list[dict[str, Any]]:
    added = {
        each.accident_year: {
            "premium": each.premium,
            "loss_ratio": each.loss_ratio,
            "loss_ratio_lower": each.lower,
            "loss_ratio_upper": each.upper,
            "priced_loss_ratio": each.priced,
        }
        for each in ratios
    }
    return [year | added.get(year["accident_year"], {}) for year in years]


def _written(written: Written | None) -> dict[str, Any] | None:
    if not written:
        return None
    costs = {
        "priced_loss_ratio": written.priced_cost,
        "loss_ratio": written.expected_cost,
        "loss_ratio_lower": written.lower,
        "loss_ratio_upper": written.upper,
        "target_loss_ratio": written.allowed_cost,
    }
    ratios = {name: written.ratio(cost) for name, cost in costs.items()}
    lower, upper = written.rate_range or (None, None)
    change = {"rate_change": written.rate_change, "rate_change_lower": lower, "rate_change_upper": upper}
    return {"from": written.first, "premium": written.premium, **ratios, **change}


def _key_figures(result: RunResult) -> dict[str, Any]:
    ultimates = {
        str(year["accident_year"]): year["ultimate"] and round(year["ultimate"])
        for year in _development(result)
    }
    alerts = sorted(f"{alert.kind} {alert.segment or ''}".strip() for alert in result.open_alerts)
    return {"status": result.status, "ultimate": ultimates, "alerts": ", ".join(alerts)}
