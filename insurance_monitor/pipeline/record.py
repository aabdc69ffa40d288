"""The last step: report, then one transaction that puts the whole run on the record."""

import shutil
from datetime import date

from insurance_monitor.alerts.delivery import has_destinations
from insurance_monitor.alerts.lifecycle import Movement, open_on_record, still_open, update_alerts
from insurance_monitor.alerts.message import compose
from insurance_monitor.audit.differences import differences
from insurance_monitor.findings import Finding
from insurance_monitor.intake.snapshot import snapshot_files
from insurance_monitor.pipeline.calibrations import lapse_pending
from insurance_monitor.pipeline.reporting import write_reports
from insurance_monitor.pipeline.result import result_of
from insurance_monitor.pipeline.run import Document, Run
from insurance_monitor.report.context import figures_of
from insurance_monitor.store import schema
from insurance_monitor.store.ledger import Ledger
from insurance_monitor.store.objects import listed
from insurance_monitor.store.records import Row


def record_run(run: Run, *, notify: bool, actor: str | None = None) -> Row:
    """Safe to repeat: a run that is already on the record is returned as it stands."""
    store = run.store
    with store.lock("record"):
        with store.read() as records:
            if records.has_run(run.id):
                return records.run(run.id)
        result = result_of(run)
        reports, samples = write_reports(run, result)
        documents = {"inputs": store.objects.put_json(run.inputs), "result": store.objects.put_json(result)}
        with store.write(actor) as ledger:
            _record_changes(ledger, run)
            _record_evidence(ledger, run, result, samples)
            is_past = ledger.has_completed_after(result["as_of"])
            _record_calibration(ledger, run, result, is_past=is_past)
            movement = (
                Movement() if is_past else update_alerts(ledger, run.as_of, _open_now(ledger, run, result))
            )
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
                _queue_message(ledger, run, movement, report)
            recorded = ledger.run(run.id)
    shutil.rmtree(store.work_folder(run.id), ignore_errors=True)
    return recorded


def _open_now(ledger: Ledger, run: Run, result: Document) -> list[Finding]:
    """A completed run has the last word, over an earlier version of its month too. Any run ends `overdue`."""
    if run.blocked:
        return still_open(
            [alert for alert in open_on_record(ledger) if alert.kind != "overdue"], run.findings
        )
    return [Finding.from_json(alert) for alert in result["open_alerts"]]


def _record_changes(ledger: Ledger, run: Run) -> None:
    last = max(ledger.runs(), key=lambda row: row["sequence"], default=None)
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
    files = listed(*snapshot_files(run.inputs["snapshot"]), run.inputs["set_aside"])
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


def _record_calibration(ledger: Ledger, run: Run, result: Document, *, is_past: bool) -> None:
    """Rerunning a past month cannot change which intervals were issued then."""
    figures = figures_of(result, "recalibrate")
    if not figures.get("calibration"):
        return
    needs_approval = run.settings.approval == "required"
    unused = is_past and (
        needs_approval or any(row["as_of"] == result["as_of"] for row in ledger.calibrations())
    )
    version, file = ledger.next_number(schema.calibrations), figures["calibration"]
    if not is_past:
        lapse_pending(ledger, f"calibration {version} replaces it")
    ledger.append(
        "calibration_made",
        version=version,
        run_id=run.id,
        as_of=run.as_of,
        accident_year=figures["summary"]["accident_year"],
        state="unused" if unused else "pending",
        file=file,
        files=listed(file),
    )
    if not unused and not needs_approval:
        ledger.append("calibration_put_in_force", version=version)


def _queue_message(ledger: Ledger, run: Run, movement: Movement, report: str) -> None:
    closing = [f"Report: {run.store.folder / report}"]
    if run.blocked:
        closing.insert(0, "The run was blocked, so the calibration in force is unchanged.")
    elif pending := [row["version"] for row in ledger.calibrations() if row["state"] == "pending"]:
        closing.insert(0, f"Calibration {pending[-1]} awaits approval.")
    occasion = f"{run.as_of}{' (blocked)' * run.blocked}"
    title, body = compose(ledger.book, occasion, ledger.alerts(), movement, closing, date.today())
    ledger.append("message_queued", title=title, body=body)
