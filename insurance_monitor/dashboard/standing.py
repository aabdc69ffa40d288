"""How a book stands today. It is green only if everything was checked, and all of it is fine."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from insurance_monitor.dashboard.answers import Answer, answer_of, total_movement
from insurance_monitor.deployment.schedule import month_overdue
from insurance_monitor.governance.audit.chain import Broken, broken
from insurance_monitor.governance.audit.last_check import Check, last_check
from insurance_monitor.governance.audit.verify import check_files, signed_chain
from insurance_monitor.store.records import Row, by_peril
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


def standing_of(store: Store) -> Standing:
    with store.read() as records:
        if records.public_key_in_force() is None:  # the database may be another book's too
            return Standing(broken=_fault(store, []) if store.checkpoints.held() else "")
        runs, lost, alerts = records.current_runs(), store.lost_files(records), records.alerts()
        answered = [run for run in records.runs() if not run["withdrawn_at"] and _has_answer(run)]
        failures, completed = records.failures(), records.current_runs(completed=True)
        pending = [row for row in records.calibrations() if row["state"] == "pending"]
    check, quoted = last_check(store), answered[-1] if answered else None
    files = [
        each[name]
        for each in ([quoted, *by_peril(quoted).values()] if quoted else [])
        for name in ("inputs", "result", "report")
    ]
    if fault := check.verdict.message if check and check.verdict.status == "broken" else _fault(store, files):
        return Standing(broken=fault, check=check)
    answer = answer_of(store.objects, quoted) if quoted and lost.isdisjoint(files) else None
    moved = ""
    if answer and answer.run["perils"] and not answer.missing:
        for before in [run for run in completed if run["as_of"] < answer.run["as_of"]][-1:]:
            is_kept = lost.isdisjoint((before["inputs"], before["result"]))
            moved = total_movement(store.objects, before) if is_kept else ""
    return Standing("", "", check, runs[-1] if runs else None, answer, failures, alerts, pending, moved)


def _has_answer(run: Row) -> bool:
    return any(own["status"] == "completed" for own in by_peril(run).values())


def _fault(store: Store, files: list[str]) -> str:
    """The quick part of a verification: the chain, its signatures, and the files that are quoted."""
    try:
        check_files(store, signed_chain(store, with_tables=False)[0], only=files)
    except Broken as failure:
        return broken(failure).message
    return ""
