"""A dry run of the checks that can block a run."""

from dataclasses import dataclass, replace
from datetime import date

import polars as pl

from insurance_monitor.findings import Finding
from insurance_monitor.modelling.pricing import predict
from insurance_monitor.periods import month_end
from insurance_monitor.pipeline.books import OpenBook
from insurance_monitor.pipeline.run import Document
from insurance_monitor.pipeline.start import check_data, set_aside_rows
from insurance_monitor.pipeline.steps import leakage_findings


@dataclass(frozen=True)
class Checked:
    as_of: date
    reconciliation: list[Document]
    set_aside: pl.DataFrame
    findings: list[Finding]


def check_book(book: OpenBook, as_of: date | None = None) -> Checked:
    """By default as of the last month end that both tables reach."""
    findings = []
    if absent := [name for name in book.settings.model.files.values() if not (book.folder / name).is_file()]:
        message = f"There is no model at {', '.join(absent)} yet."
        findings.append(
            Finding("data_quality", "model", "warn", message, action="Fit one with `train` before you run.")
        )
        book = replace(book, unfitted=True)
    pull = book.pull(as_of or date.today())
    if as_of is None and pull.snapshot.policies.height and pull.claim_rows.height:
        as_of = min(pull.snapshot.policies["start_date"][-1], pull.claim_rows.select(pl.max("known")).item())
        as_of = _last_whole_period(as_of, pull.snapshot.dated)
        pull = pull if pull.shape == "current" else book.pull(as_of)
    findings += check_data(book, pull)
    snapshot = pull.snapshot
    if snapshot.policies.height:
        experience = snapshot.experience(predict(snapshot.policies, snapshot.features, book.models))
        findings += leakage_findings(experience, snapshot, book.settings, [], None)
    return Checked(
        snapshot.cut_off, [each.to_json() for each in pull.reconciliations], set_aside_rows(pull), findings
    )


def _last_whole_period(last_row: date, dated: bool) -> date:
    if not dated:
        return date(last_row.year, 12, 31)
    return month_end(last_row, 0 if last_row.day >= 25 else -1)
