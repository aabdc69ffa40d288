"""The index of a book's months, with its history at a glance, and the signposts to each one's report."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any

from insurance_monitor.errors import TamperError
from insurance_monitor.governance.alerts.message import alert_name
from insurance_monitor.governance.audit.signed_pages import put_signed_page
from insurance_monitor.governance.in_force import Term, terms
from insurance_monitor.report import formats as f
from insurance_monitor.report.context import WORST_FIRST, context_of
from insurance_monitor.report.files import INDEX, signpost_to
from insurance_monitor.report.pages import Column, Table, render
from insurance_monitor.report.standing import standing_of
from insurance_monitor.results.outputs import RunResult
from insurance_monitor.store.objects import Objects
from insurance_monitor.store.records import Row, by_peril
from insurance_monitor.store.store import Store

NOTE = (
    "The indicated change is for the policies of the twelve months after each run, in cost or, where amounts cannot "
    "be judged, in frequency. Alerts are those that the run left open. The model is the one that the run judged. A "
    "calibration is in force from its run's date or its approval, so a month has those that earlier runs made."
)


def at_a_glance(result: RunResult) -> dict[str, Any]:
    """What the ledger keeps of a result, so that the index need not read every month's."""
    found = result.figures.indication
    return {
        "action": found and ("too_little_data" if found.reason == "too_little_data" else found.action),
        "standing": standing_of(result),
        "change": found and found.change,
        "alerts": [alert_name(vars(each)) for each in result.open_alerts],
    }


@dataclass(frozen=True)
class History:
    """``runs`` are every version of every month, each with the ledger's account of it, and ``standing`` their ids."""

    book: str
    runs: list[Row]
    standing: set[str]
    terms: Mapping[str | None, list[Term]]
    lost: set[str]
    objects: Objects

    def table(self, root: str) -> Table:
        """Newest first. ``root`` leads from the page to the book's folder."""
        rows = [
            self._row(own, peril) | {"link": own["report"] not in self.lost and root + own["report"]}
            for run in reversed(self.runs)
            for peril, own in ({None: run} | by_peril(run)).items()
        ]
        columns = [
            Column("As of", "run"),
            *[Column("Peril", "peril")] * any(row["peril"] for row in rows),
            Column("Result", "status"),
            Column("Indicated change", "change", f.change),
            Column("Open alerts", "alerts"),
            Column("Model", "model"),
            Column("Calibration in force in the month", "calibration"),
        ]
        return Table("Month by month", columns, rows, NOTE)

    def _row(self, run: Row, peril: str | None) -> Row:
        name = f.long_date(run["as_of"]) + f", version {run['version']}" * (run["version"] > 1)
        row: Row = {"run": name + " (report lost)" * (run["report"] in self.lost), "peril": peril}
        if run["perils"]:
            owns = [self._glance(own) for own in by_peril(run).values()]
            alerts = sum(len(own.get("alerts", ())) for own in owns)
            row |= {"peril": "Total", "change": run.get("change"), "alerts": alerts or "None"}
            status = min((own.get("standing", "too_little_data") for own in owns), key=WORST_FIRST.index)
            badge = "Alerts" if alerts else "No alerts"
        else:
            glance = self._glance(run)
            row |= {
                "change": glance.get("change"),
                "alerts": f.listed(glance["alerts"]) or "None" if glance else None,
                "model": glance.get("model"),
                "calibration": _in_force(self.terms[peril], date.fromisoformat(run["as_of"])),
            }
            status, badge = (
                glance.get("standing", "too_little_data"),
                f.words(glance.get("action") or "completed"),
            )
            badge += ", with alerts" * bool(glance.get("alerts") and badge not in ("Rebase", "Refit"))
        if run["status"] == "blocked":
            status, badge = "blocked", "Blocked"
        if run["run_id"] not in self.standing:
            status, badge = "too_little_data", "Withdrawn" if run["withdrawn_at"] else "Superseded"
            badge += ", blocked" * (run["status"] == "blocked")
        return row | {"status": status, "badge": badge}

    def _glance(self, run: Row) -> Row:
        """Format 1 kept none on the ledger. A damaged file must not stop a later run, and `verify` reports it."""
        if "glance" in run:
            return run["glance"] | {"model": run["model"]}
        with suppress(TamperError):
            report = context_of(self.objects, run)
            return at_a_glance(report.result) | {"model": report.model.label}
        return {}

    def index(self, *, pack: bool = False) -> bytes:
        table = self.table("../../")
        return render("months.html", book=self.book, table=table, pack=pack).encode()

    def signpost(self, run: Row, *, is_here: bool = True) -> bytes:
        why_not = "is not in this pack" * (not is_here) or "has been lost" * (run["report"] in self.lost)
        return _signpost(self.book, run, why_not)

    def page(self, name: str) -> bytes | None:
        """One of the pages in ``reports/months/``, by its name."""
        if name == INDEX:
            return self.index()
        return next((self.signpost(run) for run in self.runs if signpost_to(run["run_id"]) == name), None)


def history_of(store: Store) -> History:
    with store.read() as records:
        recorded = {e["data"]["run_id"]: e["data"] for e in records.entries("run_completed", "run_blocked")}
        runs = [recorded.get(run["run_id"], {}) | run for run in records.runs()]
        in_force = {}
        for peril in records.perils():
            with records.about(peril):
                in_force[peril] = terms(records)
        standing = {run["run_id"] for run in records.current_runs()}
        return History(store.book, runs, standing, in_force, store.lost_files(records), store.objects)


def write_index(store: Store) -> None:
    """Brings the store's own copy up to date."""
    put_signed_page(store, INDEX, history_of(store).index())


def write_signpost(store: Store, run: Row) -> None:
    put_signed_page(store, signpost_to(run["run_id"]), _signpost(store.book, run, ""))


def _signpost(book: str, run: Row, why_not: str) -> bytes:
    return render("signpost.html", book=book, run=run, why_not=why_not, index=INDEX).encode()


def _in_force(history: Sequence[Term], as_of: date) -> str:
    """On the month's first day, and then each change before its last."""
    by_day = {term.effective_from: term.calibration for term in history}
    first, days = as_of.replace(day=1), sorted(by_day)

    def named(made: Row | None) -> str:
        return f"{made['version']}, made as of {f.long_date(made['as_of'])}" if made else "None"

    opening = next((by_day[day] for day in reversed(days) if day <= first), None)
    later = [f"from {f.long_date(day)}: {named(by_day[day])}" for day in days if first < day < as_of]
    return "; ".join([named(opening), *later])
