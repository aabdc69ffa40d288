"""Ways on from a mistake or a mishap, each on the ledger with its reason."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date

from insurance_monitor.errors import InputError
from insurance_monitor.governance.alerts.carried import left_open
from insurance_monitor.governance.alerts.lifecycle import required, update_alerts
from insurance_monitor.governance.audit.chain import files_on_record
from insurance_monitor.governance.in_force import revoke
from insurance_monitor.results.reading import read_inputs
from insurance_monitor.store.ledger import Ledger
from insurance_monitor.store.records import Row, by_peril
from insurance_monitor.store.store import Store


@dataclass(frozen=True)
class Loss:
    files: int
    checkpoints: int
    unreplayable: list[str]


def withdraw_run(
    store: Store, as_of: date, reason: str, actor: str | None = None, version: int | None = None
) -> Row:
    """The latest version of that date's run stays on the record, and no longer counts.

    ``version`` is the one that the person saw, so that no other is withdrawn in its place.
    """
    with store.lock("run"), store.write(actor) as ledger:
        run = next((run for run in ledger.current_runs() if run["as_of"] == as_of.isoformat()), None)
        if run is None:
            dates = ", ".join(run["as_of"] for run in ledger.current_runs()[-6:]) or "none"
            raise InputError(f"No run as of {as_of} stands. The latest that do: {dates}.")
        if version not in (None, run["version"]):
            raise InputError(f"Version {run['version']} stands for {as_of} now, so nothing was withdrawn.")
        ledger.append("run_withdrawn", run_id=run["run_id"], as_of=as_of, reason=required(reason))
        _revoke_calibrations(
            ledger, {(run["run_id"], peril) for peril in by_peril(run)}, "calibration_withdrawn", reason
        )
        for peril in by_peril(run):
            with ledger.about(peril):
                if not ledger.has_completed_after(run["as_of"]):
                    latest = max((each["as_of"] for each in ledger.current_runs()), default=run["as_of"])
                    standing = left_open(store, ledger, ledger.current_runs())
                    update_alerts(ledger, date.fromisoformat(latest), standing, closing="alert_withdrawn")
    return run


def record_loss(store: Store, reason: str, actor: str | None = None) -> Loss:
    """Gives up the files that are missing or damaged, and the checkpoints that the ledger does not reach."""
    with store.lock("run"), store.write(actor, recovering=True) as ledger:
        entries, strays = ledger.entries(), store.stray_checkpoints(ledger)
        lost = {
            path: digest
            for path, (_, digest) in files_on_record(entries).items()
            if store.objects.fault_in(path, digest)
        }
        if not lost and not strays:
            raise InputError(
                "Nothing is lost: every file is as recorded, and the ledger holds every checkpoint."
            )
        gone = store.lost_files(ledger) | lost.keys()
        runs = [
            run["run_id"] for run in ledger.runs() if gone & set(needed_to_replay(store, run, entries, gone))
        ]
        ledger.append(
            "loss_recorded", reason=required(reason), lost=lost, checkpoints=sorted(strays), runs=runs
        )
        unscorable = {(row["run_id"], row["peril"]) for row in ledger.calibrations() if row["file"] in gone}
        unscorable |= {
            (run["run_id"], peril)
            for run in ledger.runs()
            for peril, own in by_peril(run).items()
            if own["inputs"] in gone or gone & set(read_inputs(store.objects, own["inputs"]).models.values())
        }
        _revoke_calibrations(ledger, unscorable, "calibration_lost", reason)
    return Loss(len(lost), len(strays), runs)


def record_move(store: Store, reason: str, actor: str | None = None) -> None:
    """Makes this folder the one from which the ledger may be written."""
    with store.write(actor, moved=True) as ledger:
        ledger.append("store_moved", reason=required(reason))


def _revoke_calibrations(
    ledger: Ledger, makers: set[tuple[str, str | None]], event: str, reason: str
) -> None:
    """``makers`` are the runs, each with a peril, whose calibrations go."""
    for peril in ledger.perils():
        with ledger.about(peril):
            made = [row for row in ledger.calibrations() if (row["run_id"], peril) in makers]
            standing = [row["version"] for row in made if row["state"] in ("issued", "pending")]
            revoke(ledger, standing, event, reason)


def needed_to_replay(store: Store, run: Row, entries: list[Row], gone: Collection[str] = ()) -> Iterator[str]:
    yield from (run["inputs"], run["result"])
    for entry in entries:
        if entry["type"] in ("data_pulled", "calibration_made") and entry["data"]["run_id"] == run["run_id"]:
            yield from entry["data"]["files"]
    for own in by_peril(run).values():
        yield from (own["inputs"], own["result"])
        if own["inputs"] not in gone:
            inputs = read_inputs(store.objects, own["inputs"])
            earlier = [inputs.prior.result, *(term.file for term in inputs.prior.calibrations)]
            yield from (*inputs.models.values(), *filter(None, earlier))
