"""The last step: report, then one transaction that puts the whole run on the record."""

import shutil
from datetime import date

from insurance_monitor.alerts.delivery import has_destinations
from insurance_monitor.alerts.lifecycle import Movement, open_on_record, still_open, update_alerts
from insurance_monitor.alerts.message import compose
from insurance_monitor.audit.differences import differences
from insurance_monitor.audit.in_force import put_in_force
from insurance_monitor.findings import Finding
from insurance_monitor.intake.snapshot import snapshot_files
from insurance_monitor.pipeline.calibrations import lapse_pending
from insurance_monitor.pipeline.prior import prior_to
from insurance_monitor.pipeline.reporting import write_reports
from insurance_monitor.pipeline.result import result_of
from insurance_monitor.pipeline.run import Document, Run
from insurance_monitor.report.context import figures_of
from insurance_monitor.store import schema
from insurance_monitor.store.ledger import Ledger
from insurance_monitor.store.objects import listed
from insurance_monitor.store.records import Records, Row


def record_run(run: Run, *, notify: bool, actor: str | None = None) -> Row | None:
    """Records nothing, and returns None, if another run or a decision has overtaken what this one built on."""
    store, is_past = run.store, run.inputs["prior"]["is_past"]
    with store.read() as records:
        if _is_overtaken(records, run):  # before its report can take the place of another's
            return None
    result = result_of(run)
    reports, samples = write_reports(run, result)
    documents = {"inputs": store.objects.put_json(run.inputs), "result": store.objects.put_json(result)}
    with store.write(actor) as ledger:
        if _is_overtaken(ledger, run):
            return None
        _record_changes(ledger, run)
        _record_evidence(ledger, run, result, samples)
        _record_calibration(ledger, run, result)
        movement = Movement() if is_past else update_alerts(ledger, run.as_of, _open_now(ledger, run, result))
        report = next(path for path in reports if path.endswith("report.html"))
        ledger.append(
            f"run_{result['status']}",
            **{name: run.inputs[name] for name in ("run_id", "version", "as_of", "input_digest")},
            **documents,
            result_digest=result["result_digest"],
            report=report,
            files=listed(*documents.values()) | reports,
        )
        if notify and not is_past and has_destinations(run.settings.alerts.urls_from):
            _queue_message(ledger, run, result, movement, report)
        recorded = ledger.run(run.id)
    shutil.rmtree(store.work_folder(run.id), ignore_errors=True)
    return recorded


def _is_overtaken(records: Records, run: Run) -> bool:
    return prior_to(run.store, records, run.as_of) != run.inputs["prior"]


def _open_now(ledger: Ledger, run: Run, result: Document) -> list[Finding]:
    """A completed run has the last word, over an earlier version of its month too. Any run ends `overdue`."""
    if run.blocked:
        return still_open(
            [alert for alert in open_on_record(ledger) if alert.kind != "overdue"], run.findings
        )
    return [Finding.from_json(alert) for alert in result["open_alerts"]]


def _record_changes(ledger: Ledger, run: Run) -> None:
    lost = run.store.lost_files(ledger)
    last = max(
        (row for row in ledger.runs() if row["inputs"] not in lost),
        key=lambda row: row["sequence"],
        default=None,
    )
    earlier = run.store.objects.get_json(last["inputs"]) if last else None

    def subjects(inputs: Document) -> Document:
        settings = {name: value for name, value in inputs["settings"].items() if name != "model"}
        model = inputs["settings"]["model"] | {"files": inputs["models"]}
        return {"configuration": settings | {"suites": inputs["expectations"]}, "model": model}

    for subject, now in subjects(run.inputs).items():
        if changes := list(differences(subjects(earlier)[subject] if earlier else {}, now)):
            files = listed(*run.inputs["models"].values()) if subject == "model" else {}
            ledger.append(f"{subject}_changed", first=not earlier, changes=changes, files=files)


def _record_evidence(ledger: Ledger, run: Run, result: Document, samples: dict[str, str]) -> None:
    files = listed(
        *snapshot_files(run.inputs["snapshot"]), run.inputs["set_aside"], run.inputs["trained_levels"]
    )
    ledger.append(
        "data_pulled",
        run_id=run.id,
        as_of=run.as_of,
        reconciliation=run.inputs["reconciliation"],
        files=files,
    )
    if samples:
        ledger.append("sample_drawn", run_id=run.id, files=samples)
    if development := figures_of(result, "develop"):
        ledger.append(
            "development_selected",
            run_id=run.id,
            selections=development["selections"],
            trend=development["trend"],
        )
    stated = [
        {key: value for key, value in finding.items() if key != "figures"} for finding in result["findings"]
    ]
    ledger.append("findings_recorded", run_id=run.id, findings=stated)


def _record_calibration(ledger: Ledger, run: Run, result: Document) -> None:
    """A past month's is never used, since what was in force then cannot change."""
    figures, prior = figures_of(result, "recalibrate"), run.inputs["prior"]
    if not figures.get("calibration"):
        return
    version, file = ledger.next_number(schema.calibrations), figures["calibration"]
    if not prior["is_past"]:
        lapse_pending(ledger, f"calibration {version} replaces it")
    ledger.append(
        "calibration_made",
        version=version,
        run_id=run.id,
        as_of=run.as_of,
        accident_year=figures["summary"]["accident_year"],
        state="unused" if prior["is_past"] else "pending",
        held_because=result["held_because"],
        file=file,
        files=listed(file),
    )
    if not (prior["is_past"] or result["held_because"] or run.settings.approval == "required"):
        put_in_force(ledger, version, run.as_of if prior["is_new_month"] else None)


def _queue_message(ledger: Ledger, run: Run, result: Document, movement: Movement, report: str) -> None:
    closing = [f"Report: {run.store.folder / report}"]
    if run.blocked:
        closing.insert(0, "The run was blocked, so the calibration in force is unchanged.")
    elif pending := [row["version"] for row in ledger.calibrations() if row["state"] == "pending"]:
        closing.insert(
            0, f"Calibration {pending[-1]} awaits approval. {result['held_because'] or ''}".strip()
        )
    occasion = f"{run.as_of}{' (blocked)' * run.blocked}"
    title, body = compose(ledger.book, occasion, ledger.alerts(), movement, closing, date.today())
    ledger.append("message_queued", title=title, body=body)
