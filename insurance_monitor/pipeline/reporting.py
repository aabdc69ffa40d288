"""Writes a run's report, workbook and Evidently page."""

from concurrent.futures import Future
from datetime import date

import numpy as np
import polars as pl

from insurance_monitor.arrays import spread_rows
from insurance_monitor.checks.drift.binning import Binning
from insurance_monitor.pipeline.libraries import submit
from insurance_monitor.pipeline.run import Document, Run
from insurance_monitor.report.context import Context
from insurance_monitor.report.evidently_page import evidently_page, harmless

SAMPLE_ROWS = 5_000
SAMPLE_FEATURES = 12


def write_reports(run: Run, result: Document) -> tuple[dict[str, str], dict[str, str]]:
    """The files that hold only aggregates, and those drawn from sampled rows, as the ledger lists them."""
    superseded = run.inputs["prior"]["superseded"]
    context = Context(run.inputs, result, run.previous, superseded and run.store.objects.get_json(superseded))
    page = _start_evidently(run, context)
    from insurance_monitor.report.monthly import EVIDENTLY, monthly_report

    reports: dict[str, str] = {}
    for name, content in monthly_report(context, with_evidently=page is not None).items():
        reports |= run.store.put_report(run.id, name, content)
    return reports, run.store.put_report(run.id, EVIDENTLY, page.result()) if page else {}


def _start_evidently(run: Run, report: Context) -> Future[bytes] | None:
    """On a sample of the same two windows as our mix check, for the features that have moved most."""
    features = report.moved_most()
    if not features:
        return None
    starts, windows = run.experience.covers["start_date"], report.figures("detect_drift")["mix"]

    def sample(window: Document) -> np.ndarray:
        first, stop = (
            int(starts.search_sorted(date.fromisoformat(window[end]), "left")) for end in ("first", "before")
        )
        return spread_rows(first, stop, SAMPLE_ROWS)

    before, now = sample(windows["reference"]), sample(windows["current"])
    if not len(before) or not len(now):
        return None
    reference, current, moved = {}, {}, {}
    for number, feature in enumerate(features[:SAMPLE_FEATURES], start=1):
        values = run.experience.features.get_column(feature["feature"], default=None)
        values = run.experience.covers[feature["feature"].split()[-1]] if values is None else values
        binning, name = (
            Binning.fit(values.gather(before), bins=10),
            f"{number}. {harmless(feature['feature'])}",
        )
        labels = pl.Series(
            [f"{place:02d}. {harmless(label)}" for place, label in enumerate(binning.labels, start=1)]
        )
        reference[name], current[name] = (
            labels.gather(binning.assign(values.gather(rows))) for rows in (before, now)
        )
        moved[name] = feature["verdict"] == "fail"
    return submit(evidently_page, pl.DataFrame(reference), pl.DataFrame(current), moved)
