"""The verdicts, tiles and charts of a book's page, from the report's own sections."""

from dataclasses import dataclass, field

from insurance_monitor.indication.relativities import table_files
from insurance_monitor.report.context import Context, context_of, total_context_of
from insurance_monitor.report.files import file_of
from insurance_monitor.report.pages import Section, Tile
from insurance_monitor.report.perils import total_sections, total_tiles
from insurance_monitor.report.sections import coverage, development, drift
from insurance_monitor.report.sections.forecast import outlook
from insurance_monitor.report.sections.headline import Headline, headline
from insurance_monitor.report.wording.perils import total_change
from insurance_monitor.store.objects import Objects
from insurance_monitor.store.records import Row, by_peril


@dataclass(frozen=True)
class Verdict:
    """``tables`` are the advised relativities' files, by measure."""

    peril: str | None
    headline: Headline
    report: str
    tables: dict[str, str]


@dataclass(frozen=True)
class Figures:
    total: str = ""
    verdicts: list[Verdict] = field(default_factory=list)
    tiles: list[Tile] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)


def figures_of(objects: Objects, run: Row) -> Figures:
    verdicts, sections = [], []
    for peril, own in by_peril(run).items():
        report = context_of(objects, own)
        verdicts.append(Verdict(peril, headline(report), own["report"], _tables(report)))
        if own["status"] == "completed":
            sections += [section.of_peril(peril) for section in _charts(report)]
    if not run["perils"]:
        return Figures("", verdicts, verdicts[0].headline.tiles, sections)
    whole = total_context_of(objects, run)
    return Figures(
        total_change(whole.result.total), verdicts, total_tiles(whole), [*total_sections(whole), *sections]
    )


def _tables(report: Context) -> dict[str, str]:
    if report.result.status == "blocked" or not (found := report.figures.indication):
        return {}
    names = table_files(found, report.settings.model.parts, report.result.as_of)
    folder = f"reports/{report.inputs.run_id}"
    return {measure: f"{folder}/{file_of(report.inputs.peril, name)}" for measure, name in names.items()}


def _charts(report: Context) -> list[Section]:
    history = report.result.history
    ultimates = development.ultimates_chart(report.years, report.rough_money)
    return [
        *outlook(report.figures.outlook, report.settings.currency),
        Section("Actual against expected", [drift.by_period(report)]),
        Section(
            "Coverage",
            [coverage.decile_charts(report), coverage.over_time(history), *coverage.deciles_by_run(history)],
        ),
        Section("Development", [[ultimates, *development.movement_chart(history)]]),
    ]
