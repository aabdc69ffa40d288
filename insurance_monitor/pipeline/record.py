"""The last step: report, then one transaction that puts the whole run on the record."""

from dataclasses import replace
from datetime import date
from typing import Any

from insurance_monitor.documents import to_json
from insurance_monitor.governance.alerts.delivery import has_destinations
from insurance_monitor.governance.alerts.lifecycle import Movement, open_on_record, still_open, update_alerts
from insurance_monitor.governance.alerts.message import compose
from insurance_monitor.governance.audit.differences import differences
from insurance_monitor.governance.calibrations import lapse_pending
from insurance_monitor.governance.in_force import put_in_force
from insurance_monitor.intake.snapshot import snapshot_files
from insurance_monitor.pipeline.conclusion import reason_to_hold, result_of
from insurance_monitor.pipeline.prior import next_version, prior_to
from insurance_monitor.pipeline.reporting import write_reports
from insurance_monitor.pipeline.run import Run
from insurance_monitor.report.wording.indication import advice
from insurance_monitor.report.wording.models import mended_by
from insurance_monitor.results.inputs import RunInputs
from insurance_monitor.results.outputs import RunResult
from insurance_monitor.results.reading import read_inputs
from insurance_monitor.store import schema
from insurance_monitor.store.ledger import Ledger
from insurance_monitor.store.objects import listed
from insurance_monitor.store.records import Records, Row


def record_run(run: Run, *, notify: bool, actor: str | None = None) -> Row | None:
    """Records nothing, and returns None, if another run or a decision has overtaken what this one built on."""
    store, is_past = run.store, run.prior.is_past
    with store.read() as records:
        if _is_overtaken(records, run):  # before its report can take the place of another's
            return None
    result, made = result_of(run), run.work.calibration
    file = store.objects.put_json(made.to_json()) if made else None
    result = replace(result, calibration=file, held_because=reason_to_hold(run, result.open_alerts))
    reports, samples = write_reports(run, result)
    documents = {"inputs": store.objects.put_json(run.inputs), "result": store.objects.put_json(result)}
    report = next(path for path in reports if path.endswith("report.html"))
    with store.write(actor) as ledger:
        if _is_overtaken(ledger, run):
            return None
        _record_changes(ledger, run)
        _record_evidence(ledger, run, result, samples)
        _record_calibration(ledger, run, result)
        # A completed run has the last word, over an earlier version of its month too. Any run ends `overdue`.
        standing = [alert for alert in open_on_record(ledger) if alert.kind != "overdue"]
        open_now = still_open(standing, run.findings) if run.blocked else result.open_alerts
        movement = (
            Movement() if is_past else update_alerts(ledger, run.as_of, open_now, mended=mended_by(result))
        )
        ledger.append(
            f"run_{result.status}",
            **{name: getattr(run.inputs, name) for name in ("run_id", "version", "as_of", "input_digest")},
            **{name: getattr(run.inputs, name) for name in ("release", "code", "libraries")},
            **documents,
            result_digest=result.result_digest,
            model=result.figures.model.label if result.figures.model else run.inputs.versions[-1].label,
            report=report,
            files=listed(*documents.values()) | reports,
        )
        if notify and not is_past and has_destinations(run.settings.alerts.urls_from):
            _queue_message(ledger, result, movement, store.objects.location(report), run.settings.currency)
        recorded = ledger.run(run.id)
    store.put_work(run.id, None)
    return recorded


def _is_overtaken(records: Records, run: Run) -> bool:
    now = next_version(records, run.as_of), prior_to(run.store, records, run.as_of)
    return now != (run.inputs.version, run.prior)


def _record_changes(ledger: Ledger, run: Run) -> None:
    def subjects(inputs: RunInputs) -> dict[str, Any]:
        settings = to_json(inputs.settings)
        model = settings.pop("model") | {"files": inputs.models, "earlier": settings.pop("earlier_models")}
        model["identity"] = inputs.versions[-1].identity
        return {"configuration": settings | {"suites": inputs.expectations}, "model": model}

    lost = run.store.lost_files(ledger)
    last = max(
        (row for row in ledger.runs() if row["inputs"] not in lost),
        key=lambda row: row["sequence"],
        default=None,
    )
    earlier = subjects(read_inputs(run.store.objects, last["inputs"])) if last else {}
    for subject, now in subjects(run.inputs).items():
        if changes := list(differences(earlier.get(subject, {}), now)):
            files = listed(*run.inputs.models.values()) if subject == "model" else {}
            ledger.append(f"{subject}_changed", first=not earlier, changes=changes, files=files)


def _record_evidence(ledger: Ledger, run: Run, result: RunResult, samples: dict[str, str]) -> None:
    inputs = run.inputs
    files = listed(
        *snapshot_files(inputs.snapshot),
        inputs.set_aside,
        *filter(None, [inputs.trained_levels, inputs.retired]),
    )
    ledger.append(
        "data_pulled", run_id=run.id, as_of=run.as_of, reconciliation=inputs.reconciliation, files=files
    )
    if samples:
        ledger.append("sample_drawn", run_id=run.id, files=samples)
    if developed := result.figures.development:
        ledger.append(
            "development_selected", run_id=run.id, selections=developed.selections, trend=developed.trend
        )
    ledger.append(
        "findings_recorded", run_id=run.id, findings=[replace(each, figures={}) for each in result.findings]
    )


def _record_calibration(ledger: Ledger, run: Run, result: RunResult) -> None:
    """A past month's is never used, since what was in force then cannot change."""
    if not result.calibration or not result.figures.calibration:
        return
    version = ledger.next_number(schema.calibrations)
    if not run.prior.is_past:
        lapse_pending(ledger, f"calibration {version} replaces it")
    ledger.append(
        "calibration_made",
        version=version,
        run_id=run.id,
        as_of=run.as_of,
        accident_year=result.figures.calibration.accident_year,
        state="unused" if run.prior.is_past else "pending",
        held_because=result.held_because,
        model=run.model.label,
        file=result.calibration,
        files=listed(result.calibration),
    )
    if not (run.prior.is_past or result.held_because or run.settings.approval == "required"):
        put_in_force(ledger, version, run.as_of if run.prior.is_new_month else None)


def _queue_message(ledger: Ledger, result: RunResult, movement: Movement, report: str, currency: str) -> None:
    closing, blocked = [f"Report: {report}"], result.status == "blocked"
    if blocked:
        closing.insert(0, "The run was blocked, so the calibration in force is unchanged.")
    elif pending := [row["version"] for row in ledger.calibrations() if row["state"] == "pending"]:
        closing.insert(0, f"Calibration {pending[-1]} awaits approval. {result.held_because or ''}".strip())
    occasion = f"{result.as_of}{' (blocked)' * blocked}"
    title, body = compose(ledger.book, occasion, ledger.alerts(), movement, closing, date.today())
    if not blocked and result.figures.indication:
        body = f"{advice(result.figures.indication, currency)}\n\n{body}"
    ledger.append("message_queued", title=title, body=body)
