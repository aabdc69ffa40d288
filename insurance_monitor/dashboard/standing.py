"""How a book stands today. It is green only if everything was checked, and all of it is fine."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from insurance_monitor.dashboard.answers import Answer, answer_of, total_movement
from insurance_monitor.deployment.schedule import month_overdue
from insurance_monitor.governance.audit.chain import Broken
from insurance_monitor.governance.audit.last_check import Check, last_check, verify_and_note
from insurance_monitor.governance.audit.verify import signed_chain
from insurance_monitor.store.records import Records, Row, by_peril
from insurance_monitor.store.store import Store

CHECK_LASTS = timedelta(days=2)  # judgement: the daily DAG may miss one day


@dataclass(frozen=True)
class Standing:
    """``unreadable`` and ``broken`` each say why nothing else is known, or can be trusted."""

    unreadable: str = ""
    broken: str = ""
    check: Check | None = None
    last: Row | None = None
    answer: Answer | None = None
    failures: list[Row] = field(default_factory=list)
    alerts: list[Row] = field(default_factory=list)
    pending: list[Row] = field(default_factory=list)
    total_movement: str = ""

    @property
    def states(self) -> list[tuple[str, str]]:
        """Each thing that keeps it from being fine, with its tone, the worst first."""
        if self.unreadable or self.broken:
            return [("fail", "Trail broken" if self.broken else "Cannot be read")]
        if not self.last:
            return [("fail", "Run failed") if self.failures else ("too_little_data", "Not run yet")]
        advice, count = self.answer.advice if self.answer else [], len(self.alerts)
        actions, is_blocked = {each.action for each in advice}, self.last["status"] == "blocked"
        is_checked = self.check and datetime.now(UTC) - self.check.time < CHECK_LASTS
        states = [
            ("fail", "Run failed", self.failures),
            ("fail", "Blocked", is_blocked),
            ("fail", f"{count} alert{'s' * (count != 1)}", count),
            ("fail", "Change advised", actions & {"rebase", "refit"}),
            ("warn", "Out of date", self.last["as_of"] < month_overdue(date.today()).isoformat()),
            ("warn", "Watch", "watch" in actions),
            ("warn", "Approval due", self.pending),
            (
                "too_little_data",
                "Too little data",
                any(each.action and not each.is_tested for each in advice),
            ),
            ("too_little_data", "No indication", not is_blocked and (None in actions or not advice)),
            ("too_little_data", "Trail not checked", not is_checked),
        ]
        return [(tone, label) for tone, label, holds in states if holds] or [("pass", "Checked and fine")]

    @property
    def needs_repair(self) -> bool:
        return bool(
            self.unreadable or self.broken or self.failures or (self.last or {}).get("status") == "blocked"
        )


def standing_of(store: Store, *, with_chain: bool = True) -> Standing:
    """It rests on the last full verification, unless a quick look gives cause for another."""
    with store.read() as records:
        if records.public_key_in_force() is None:  # the database may be another book's too
            return Standing(broken=verify_and_note(store).message if store.checkpoints.held() else "")
        runs, lost, failures = records.runs(), store.lost_files(records), records.failures()
        alerts, pending = (
            records.alerts(),
            [row for row in records.calibrations() if row["state"] == "pending"],
        )
        runs = [run for run in runs if not run["withdrawn_at"]]
        quoted = next((run for run in reversed(runs) if _has_answer(run)), None)
        files = _files_of(records, quoted) if quoted else {}
    check = last_check(store)
    is_damaged = any(store.objects.fault_in(path, files[path]) for path in files.keys() - lost)
    if not _is_broken(check) and (is_damaged or (with_chain and not _chain_holds(store))):
        check = Check(datetime.now(UTC), verify_and_note(store))
    if check and _is_broken(check):
        return Standing(broken=check.verdict.message)
    answer = answer_of(store.objects, quoted) if quoted and lost.isdisjoint(files) else None
    moved = ""
    if answer and answer.run["perils"] and not answer.missing:
        earlier = [run for run in runs if run["status"] == "completed" and run["as_of"] < answer.run["as_of"]]
        if earlier and lost.isdisjoint((earlier[-1]["inputs"], earlier[-1]["result"])):
            moved = total_movement(store.objects, earlier[-1])
    return Standing("", "", check, runs[-1] if runs else None, answer, failures, alerts, pending, moved)


def _has_answer(run: Row) -> bool:
    return any(own["status"] == "completed" for own in by_peril(run).values())


def _files_of(records: Records, run: Row) -> dict[str, str]:
    """The documents and reports that the dashboard quotes, with the digests that the ledger has for them."""
    recorded = records.entry(run["sequence"]).get("data", {}).get("files", {})
    paths = [each[name] for each in (run, *by_peril(run).values()) for name in ("inputs", "result", "report")]
    return {path: recorded.get(path, "") for path in paths}


def _is_broken(check: Check | None) -> bool:
    return check is not None and check.verdict.status == "broken"


def _chain_holds(store: Store) -> bool:
    try:
        signed_chain(store)
    except (Broken, ValueError, KeyError, TypeError):
        return False
    return True
