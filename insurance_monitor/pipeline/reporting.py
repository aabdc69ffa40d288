"""Writes a run's report, workbook and Evidently page."""

from insurance_monitor.pipeline.run import Document, Run
from insurance_monitor.report.context import Context


def write_reports(run: Run, result: Document) -> tuple[dict[str, str], dict[str, str]]:
    """The files that hold only aggregates, and those drawn from sampled rows, as the ledger lists them."""
    from insurance_monitor.report.monthly import monthly_report

    superseded = run.inputs["prior"]["superseded"]
    context = Context(run.inputs, result, run.previous, superseded and run.store.objects.get_json(superseded))
    reports: dict[str, str] = {}
    for name, content in monthly_report(context, with_evidently=False).items():
        reports |= run.store.put_report(run.id, name, content)
    return reports, {}
