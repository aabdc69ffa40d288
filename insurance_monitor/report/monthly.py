"""The monthly report and its workbook, from one list of sections."""

from insurance_monitor.indication.relativities import rows_for, table_files
from insurance_monitor.models.relativity_file import table_text
from insurance_monitor.report.context import Context
from insurance_monitor.report.files import EVIDENTLY, MODEL, REPORT, WORKBOOK, file_of
from insurance_monitor.report.pages import render
from insurance_monitor.report.sections import assurance, drift
from insurance_monitor.report.sections.alerts import alerts
from insurance_monitor.report.sections.coverage import coverage
from insurance_monitor.report.sections.development import development
from insurance_monitor.report.sections.forecast import outlook
from insurance_monitor.report.sections.headline import headline
from insurance_monitor.report.sections.indication import indication
from insurance_monitor.report.sections.model import before_and_after, model_changes
from insurance_monitor.report.sections.premium import premium
from insurance_monitor.report.workbook import report_workbook


def monthly_report(report: Context, *, with_evidently: bool) -> dict[str, bytes]:
    """A blocked run shows only why, so that nobody acts on figures from bad data."""
    analysis, pages = [], {}
    first, model, excel = (file_of(report.inputs.peril, name) for name in (REPORT, MODEL, WORKBOOK))
    if report.result.status == "completed":
        analysis = [
            *alerts(report),
            *indication(report),
            drift.experience(report),
            *premium(report),
            *outlook(report.figures.outlook, report.inputs.settings.currency),
            *model_changes(report),
            coverage(report),
            development(report),
            drift.ranking(report),
            drift.mix(report),
        ]
        if compared := [before_and_after(each) for each in report.model.before_and_after]:
            pages[model] = render("model.html", report=report, sections=compared, back=first).encode()
    sections = [*analysis, assurance.data(report), assurance.leakage(report), assurance.method(report)]
    advised, tables, links = report.figures.indication, {}, {}
    if advised:
        for measure, name in table_files(
            advised, report.inputs.settings.model.parts, report.result.as_of
        ).items():
            file = file_of(report.inputs.peril, name)
            tables[file] = table_text(rows_for(measure, advised.factors)).encode()
            links[file] = f"The advised relativities for {measure}"
    attachments = (
        links
        | dict.fromkeys(pages, "The model before and after")
        | {excel: "Tables in Excel"}
        | ({EVIDENTLY: "Mix detail from Evidently"} if with_evidently else {})
    )
    page = render(
        "monthly.html",
        report=report,
        headline=headline(report),
        sections=sections,
        attachments=attachments,
        total=REPORT,
        months=report.since.links,
    )
    heading = f"{report.result.book}{f', {report.inputs.peril}' * bool(report.inputs.peril)}, run {report.inputs.run_id}"
    return {first: page.encode(), excel: report_workbook(heading, sections)} | pages | tables
