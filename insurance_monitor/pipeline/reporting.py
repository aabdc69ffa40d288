"""Writes a run's report, workbook and Evidently page."""

from concurrent.futures import Future

import numpy as np
import polars as pl

from insurance_monitor.arrays import spread_rows
from insurance_monitor.checks.drift.binning import Binning
from insurance_monitor.checks.drift.results import Mix, Window
from insurance_monitor.pipeline.libraries import submit
from insurance_monitor.pipeline.perils import PerilsRun
from insurance_monitor.pipeline.run import Run
from insurance_monitor.report.context import Context, TotalContext
from insurance_monitor.report.evidently_page import evidently_page, sanitise
from insurance_monitor.results.outputs import RunResult
from insurance_monitor.results.perils import PerilsResult
from insurance_monitor.results.reading import read_result

SAMPLE_ROWS, SAMPLE_FEATURES = 5_000, 12  # size caps


def write_reports(
    run: Run, result: RunResult, *, with_evidently: bool
) -> tuple[dict[str, str], dict[str, str]]:
    """The files that hold only aggregates, the report first, and those drawn from sampled rows."""
    superseded = read_result(run.store.objects, run.prior.superseded) if run.prior.superseded else None
    page = _start_evidently(run, result.figures.drift.mix) if with_evidently else None
    from insurance_monitor.report.monthly import EVIDENTLY, monthly_report

    reports: dict[str, str] = {}
    context = Context(run.inputs, result, run.previous, superseded)
    for name, content in monthly_report(context, with_evidently=page is not None).items():
        reports |= run.store.put_report(run.id, name, content)
    return reports, run.store.put_report(run.id, EVIDENTLY, page.result()) if page else {}


def write_total_report(run: PerilsRun, result: PerilsResult, results: list[RunResult]) -> dict[str, str]:
    """The report of a book with perils, first, and its workbook. ``results`` are the perils' own."""
    from insurance_monitor.report.perils import total_report

    perils = {
        peril: Context(own.inputs, each, own.previous)
        for (peril, own), each in zip(run.perils.items(), results, strict=True)
    }
    reports: dict[str, str] = {}
    for name, content in total_report(TotalContext(run.inputs, result, perils)).items():
        reports |= run.store.put_report(run.id, name, content)
    return reports


def _start_evidently(run: Run, mix: Mix | None) -> Future[bytes] | None:
    """On a sample of the same two windows as our mix check, for the features that have moved most."""
    if not mix:
        return None
    starts = run.experience.covers["start_date"]

    def sample(window: Window) -> np.ndarray:
        first, stop = (int(starts.search_sorted(day, "left")) for day in (window.first, window.before))
        return spread_rows(first, stop, SAMPLE_ROWS)

    before, now = sample(mix.reference), sample(mix.current)
    if not len(before) or not len(now):
        return None
    reference, current, moved = {}, {}, {}
    for number, feature in enumerate(mix.moved_most()[:SAMPLE_FEATURES], start=1):
        values = run.experience.features.get_column(feature.feature, default=None)
        values = run.experience.covers[feature.feature.split()[-1]] if values is None else values
        binning, name = (
            Binning.fit(values.gather(before), bins=10),
            f"{number}. {sanitise(feature.feature)}",
        )
        labels = pl.Series(
            [f"{place:02d}. {sanitise(label)}" for place, label in enumerate(binning.labels, start=1)]
        )
        reference[name], current[name] = (
            labels.gather(binning.assign(values.gather(rows))) for rows in (before, now)
        )
        moved[name] = feature.verdict == "fail"
    return submit(evidently_page, pl.DataFrame(reference), pl.DataFrame(current), moved)
