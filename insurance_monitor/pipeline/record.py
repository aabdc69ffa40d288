"""The last step: report, then one transaction that puts the whole run on the record."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from insurance_monitor.documents import to_json
from insurance_monitor.errors import StoreError
from insurance_monitor.governance.alerts.delivery import has_destinations
from insurance_monitor.governance.alerts.lifecycle import (
    Movement,
    marking_carried,
    open_on_record,
    still_open,
    update_alerts,
)
from insurance_monitor.governance.alerts.message import compose, is_silenced
from insurance_monitor.governance.audit.differences import differences
from insurance_monitor.governance.calibrations import lapse_pending
from insurance_monitor.governance.in_force import put_in_force
from insurance_monitor.indication.answer import PRICES
from insurance_monitor.intake.snapshot import snapshot_files
from insurance_monitor.pipeline.conclusion import reason_to_hold, result_of
from insurance_monitor.pipeline.perils import PerilsRun, runs_of
from insurance_monitor.pipeline.prior import next_version, prior_to
from insurance_monitor.pipeline.reporting import write_reports, write_total_report
from insurance_monitor.pipeline.run import Run
from insurance_monitor.pipeline.total import result_of_perils
from insurance_monitor.report.months import at_a_glance, write_index
from insurance_monitor.report.wording.indication import advice
from insurance_monitor.report.wording.models import mended_by
from insurance_monitor.report.wording.perils import total_change, unassigned
from insurance_monitor.results.inputs import RunInputs
from insurance_monitor.results.outputs import RunResult
from insurance_monitor.results.reading import read_inputs
from insurance_monitor.store import schema
from insurance_monitor.store.ledger import Ledger
from insurance_monitor.store.objects import listed
from insurance_monitor.store.records import Records, Row


@dataclass(frozen=True)
class _Filed:
    """A run with its result, documents and reports stored. ``entry`` is how the ledger will name them."""

    run: Run
    result: RunResult
    entry: dict[str, Any]
    files: dict[str, str]
    samples: dict[str, str]


def record_run(run: Run | PerilsRun, *, notify: bool, actor: str | None = None) -> Row | None:
    """Records nothing, and returns None, if another run or a decision has overtaken what this one built on."""
    store, runs = run.store, runs_of(run)
    with store.read() as records:
        if _is_overtaken(records, runs):  # before its report can take the place of another's
            return None
    # Perils share their policies, so one page on the mix of business serves them all.
    widest = max(runs, key=lambda each: each.inputs.reconciliation[0].used if each.figures.drift.mix else 0)
    filed = [_file(each, with_evidently=each is widest) for each in runs]
    entry, files, opening = (
        _file_total(run, filed) if isinstance(run, PerilsRun) else (filed[0].entry, {}, [])
    )
    inputs, is_past = runs[0].inputs, all(each.prior.is_past for each in runs)
    with store.write(actor) as ledger:
        if _is_overtaken(ledger, runs):
            return None
        for each in filed:
            with ledger.about(each.run.inputs.peril):
                _record_changes(ledger, each.run)
                _record_evidence(ledger, each.run, each.result, each.samples)
        _record_findings(ledger, run.id, filed)
        movement = Movement()
        for each in filed:
            with ledger.about(each.run.inputs.peril):
                _record_calibration(ledger, each.run, each.result)
                movement += _record_alerts(ledger, each.run, each.result)
        if isinstance(run, PerilsRun) and not is_past:
            movement += _close_the_rest(ledger, run)
        ledger.append(
            f"run_{entry['status']}",
            **{name: getattr(inputs, name) for name in ("run_id", "version", "as_of", "input_digest")},
            **{name: getattr(inputs, name) for name in ("release", "code", "libraries")},
            **{name: value for name, value in entry.items() if name != "status"},
            files=files | {path: digest for each in filed for path, digest in each.files.items()},
        )
        if notify and not is_past and has_destinations(inputs.settings.alerts.urls_from):
            _queue_message(ledger, filed, movement, store.objects.location(entry["report"]), opening)
        recorded = ledger.run(run.id)
    with suppress(
        StoreError
    ):  # the run is on the record and must be delivered, and the next writes this again
        write_index(store)
    store.put_work(run.id, None)
    return recorded


def _file(run: Run, *, with_evidently: bool) -> _Filed:
    objects, result, made = run.store.objects, result_of(run), run.work.calibration
    file = objects.put_json(made.to_json()) if made else None
    result = replace(result, calibration=file, held_because=reason_to_hold(run, result.open_alerts))
    reports, samples = write_reports(run, result, with_evidently=with_evidently)
    documents = {"inputs": objects.put_json(run.inputs), "result": objects.put_json(result)}
    entry = documents | {
        "status": result.status,
        "result_digest": result.result_digest,
        "model": result.figures.model.label if result.figures.model else run.inputs.versions[-1].label,
        "report": next(iter(reports)),
        "glance": at_a_glance(result),
    }
    return _Filed(run, result, entry, listed(*documents.values()) | reports, samples)


def _file_total(run: PerilsRun, filed: list[_Filed]) -> tuple[dict[str, Any], dict[str, str], list[str]]:
    """The whole book's entry, which holds each peril's, its own files, and what its message says first."""
    objects, results = run.store.objects, [each.result for each in filed]
    result = result_of_perils(run, results)
    reports = write_total_report(run, result, results)
    documents = {"inputs": objects.put_json(run.inputs), "result": objects.put_json(result)}
    entry = documents | {
        "status": result.status,
        "result_digest": result.result_digest,
        "report": next(iter(reports)),
        "change": None if result.total.missing else result.total.change,
        "perils": [each.entry | {"peril": each.run.inputs.peril} for each in filed],
    }
    opening = [
        total_change(result.total),
        *(unassigned(each, run.inputs.currency) for each in run.inputs.unassigned),
    ]
    return entry, listed(*documents.values()) | reports, list(filter(None, opening))


def _is_overtaken(records: Records, runs: list[Run]) -> bool:
    for run in runs:
        with records.about(run.inputs.peril):
            now = next_version(records, run.as_of), prior_to(run.store, records, run.as_of)
        if now != (run.inputs.version, run.prior):
            return True
    return False


def _record_alerts(ledger: Ledger, run: Run, result: RunResult) -> Movement:
    """A completed run has the last word, over an earlier version of its month too. Any run ends `overdue`."""
    if run.prior.is_past:
        return Movement()
    standing = [alert for alert in open_on_record(ledger) if alert.kind != "overdue"]
    open_now = (
        marking_carried(still_open(standing, run.findings), run.findings)
        if run.blocked
        else result.open_alerts
    )
    return update_alerts(ledger, run.as_of, open_now, mended=mended_by(result))


def _close_the_rest(ledger: Ledger, run: PerilsRun) -> Movement:
    """The book's own `overdue`, and all that is open for a peril that the book file no longer has."""
    movement = update_alerts(ledger, run.as_of, [])
    for peril in ledger.perils():
        if peril and peril not in run.perils:
            with ledger.about(peril):
                lapse_pending(ledger, "the book no longer has this peril")
                movement += update_alerts(ledger, run.as_of, [], closing="alert_retired")
    return movement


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
        *filter(None, [inputs.set_aside, inputs.trained_levels, inputs.retired]),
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


def _record_findings(ledger: Ledger, run_id: str, filed: list[_Filed]) -> None:
    findings = [
        to_json(replace(finding, figures={})) | ({"peril": peril} if (peril := each.run.inputs.peril) else {})
        for each in filed
        for finding in each.result.findings
    ]
    ledger.append("findings_recorded", run_id=run_id, findings=findings)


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


def _queue_message(
    ledger: Ledger, filed: list[_Filed], movement: Movement, report: str, opening: list[str]
) -> None:
    results, closing = {each.run.inputs.peril: each.result for each in filed}, []
    blocked = [peril for peril, result in results.items() if result.status == "blocked"]
    if len(blocked) == len(results):
        closing.append("The run was blocked, so the calibration in force is unchanged.")
    elif blocked:
        closing.append(
            f"The run was blocked for {', '.join(map(str, blocked))}, so the total is incomplete. The other "
            "perils' results stand."
        )
    for row in ledger.calibrations():
        if (
            row["state"] == "pending"
            and (result := results.get(row["peril"]))
            and row["peril"] not in blocked
        ):
            named = f"Calibration {row['version']}" + f" ({row['peril']})" * bool(row["peril"])
            closing.append(f"{named} awaits approval. {result.held_because or ''}".strip())
    state = " (blocked)" if len(blocked) == len(results) else " (partly blocked)" * bool(blocked)
    occasion, closing = f"{filed[0].result.as_of}{state}", [*closing, f"Report: {report}"]
    title, body = compose(ledger.book, occasion, ledger.alerts(), movement, closing, date.today())
    muted = [
        each["peril"]
        for each in ledger.alerts()
        if each["kind"] in PRICES and is_silenced(each, date.today())
    ]
    answers = [
        f"{peril}: " * bool(peril) + advice(result.figures.indication, filed[0].run.settings.currency)
        for peril, result in results.items()
        if peril not in (*blocked, *muted) and result.figures.indication
    ]
    body = "\n\n".join([*opening, *answers, body])
    ledger.append("message_queued", title=title, body=body)
