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
from insurance_monitor.report.evidently_page import VIEWERS, Page, Scope, evidently_page, sanitise
from insurance_monitor.report.files import EVIDENTLY, REPORT, file_of
from insurance_monitor.report.formats import long_date
from insurance_monitor.report.months import write_signpost
from insurance_monitor.report.since import Since, since_last_run
from insurance_monitor.results.outputs import RunResult
from insurance_monitor.results.perils import PerilsResult
from insurance_monitor.results.reading import read_perils, read_result

SAMPLE_ROWS, SAMPLE_FEATURES = 5_000, 12  # size caps


def write_reports(
    run: Run, result: RunResult, *, with_evidently: bool
) -> tuple[dict[str, str], dict[str, str]]:
    """The files that hold only aggregates, the report first, and those drawn from sampled rows."""
    superseded = read_result(run.store.objects, run.prior.superseded) if run.prior.superseded else None
    page = _start_evidently(run, result.figures.drift.mix) if with_evidently else None
    from insurance_monitor.report.monthly import monthly_report

    reports: dict[str, str] = {}
    context = Context(run.inputs, result, run.previous, superseded, _since(run))
    if before := context.since.before:
        write_signpost(run.store, before)
    for name, content in monthly_report(context, with_evidently=page is not None).items():
        reports |= run.store.put_report(run.id, name, content)
    if not page:
        return reports, {}
    html, name, viewer = page.result()
    return reports, run.store.put_report(run.id, EVIDENTLY, html) | run.store.put_report(
        VIEWERS, name, viewer
    )


def write_total_report(run: PerilsRun, result: PerilsResult, results: list[RunResult]) -> dict[str, str]:
    """The report of a book with perils, first, and its workbook. ``results`` are the perils' own."""
    from insurance_monitor.report.perils import total_report

    perils = {
        peril: Context(own.inputs, each, own.previous, since=_since(own))
        for (peril, own), each in zip(run.perils.items(), results, strict=True)
    }
    with run.store.read() as records:
        since, lost = since_last_run(records, result.as_of), run.store.lost_files(records)
        earlier = [each for each in records.current_runs(completed=True) if each["as_of"] < str(result.as_of)]
    kept = [each for each in earlier[-1:] if lost.isdisjoint((each["inputs"], each["result"]))]
    previous = read_perils(run.store.objects, kept[0])[1] if kept else None
    reports: dict[str, str] = {}
    for name, content in total_report(TotalContext(run.inputs, result, perils, previous, since)).items():
        reports |= run.store.put_report(run.id, name, content)
    return reports


def _since(run: Run) -> Since:
    with run.store.read() as records, records.about(run.inputs.peril):
        return since_last_run(records, run.as_of)


def _start_evidently(run: Run, mix: Mix | None) -> Future[Page] | None:
    """On a sample of the same two windows as our mix check, for the features that have moved most."""
    if not mix:
        return None
    from insurance_monitor.report.sections.drift import span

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
    book, back = (
        run.settings.name + f", {run.inputs.peril}" * bool(run.inputs.peril),
        file_of(run.inputs.peril, REPORT),
    )
    scope = Scope(book, long_date(run.as_of), span(mix.reference), span(mix.current), back)
    return submit(evidently_page, pl.DataFrame(reference), pl.DataFrame(current), moved, scope)
