"""The short account of a recorded run that commands print."""

from insurance_monitor.audit.differences import differences
from insurance_monitor.audit.in_force import in_force
from insurance_monitor.pipeline.run import Document
from insurance_monitor.report.context import figures_of
from insurance_monitor.store.records import Row
from insurance_monitor.store.store import Store


def summarise(store: Store, run: Row) -> Document:
    result, inputs = (store.objects.get_json(run[name]) for name in ("result", "inputs"))
    with store.read() as records:
        is_past = records.has_completed_after(run["as_of"])
        standing = [
            {"alert": row["alert"], "state": row["state"], **row["finding"]} for row in records.alerts()
        ]
        made = [row for row in records.calibrations() if row["run_id"] == run["run_id"]]
        current = (in_force(records) or {}).get("version")
        lost = store.lost_files(records)
    earlier = inputs["prior"]["superseded"]
    superseded = earlier and earlier not in lost and store.objects.get_json(earlier)
    return {
        "book": store.book,
        **{name: run[name] for name in ("as_of", "status", "run_id", "version", "result_digest")},
        "development": _development(result),
        "calibration": {
            **{name: made[0][name] for name in ("accident_year", "version", "state")},
            "years": figures_of(result, "recalibrate")["summary"]["years"],
            "in_force": made[0]["version"] == current,
            "held_because": result.get("held_because"),
        }
        if made
        else None,
        "coverage": result["history"][-1]["coverage"] if run["status"] == "completed" else {},
        "alerts": result["open_alerts"] if is_past else standing,
        "warnings": [finding["message"] for finding in result["findings"] if finding["status"] == "warn"],
        "reconciliation": inputs["reconciliation"],
        "restated": list(differences(_key_figures(superseded), _key_figures(result))) if superseded else None,
        "report": str(store.folder / run["report"]),
    }


def _development(result: Document) -> list[Document]:
    """A book without amounts is developed in claims."""
    years = figures_of(result, "develop").get("years", [])
    return [
        year | {"measure": "incurred"}
        if year["reported"] is not None
        else year
        | {"measure": "count", "reported": year["reported_count"], "ultimate": year["ultimate_count"]}
        for year in years
    ]


def _key_figures(result: Document) -> Document:
    ultimates = {
        str(year["accident_year"]): year["ultimate"] and round(year["ultimate"])
        for year in _development(result)
    }
    alerts = sorted(f"{alert['kind']} {alert['segment'] or ''}".strip() for alert in result["open_alerts"])
    return {"status": result["status"], "ultimate": ultimates, "alerts": ", ".join(alerts)}
