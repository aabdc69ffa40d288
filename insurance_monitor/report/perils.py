"""The report of a book with perils: the total, and each peril's part in it, with a link to its own pages."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from insurance_monitor.report import formats as f
from insurance_monitor.report.context import WORST_FIRST, Context, TotalContext
from insurance_monitor.report.files import REPORT, WORKBOOK, file_of
from insurance_monitor.report.pages import Column, Section, Table, Tile, render
from insurance_monitor.report.sections import premium
from insurance_monitor.report.sections.forecast import forecast
from insurance_monitor.report.sections.headline import Headline, headline, ultimate_tile
from insurance_monitor.report.wording.movement import alert_moves, decision, tile_moves
from insurance_monitor.report.wording.perils import total_change, unassigned
from insurance_monitor.report.workbook import report_workbook

TOTAL = "Total"
SUMMED_RANGES = (
    "The ranges of these totals add up the perils' own, as if the perils all erred the same way, so they are on the "
    "wide side. The forecast's range allows for one peril offsetting another, and can be narrower."
)


def total_report(report: TotalContext) -> dict[str, bytes]:
    headlines = {peril: headline(own) for peril, own in report.perils.items()}
    perils, sections = _perils(report, headlines), total_sections(report)
    page = render(
        "perils.html",
        report=report,
        headline=_headline(report, headlines),
        perils=perils,
        sections=sections,
        workbook=WORKBOOK,
        months=report.since.links,
    )
    heading = f"{report.result.book}, run {report.inputs.run_id}"
    return {REPORT: page.encode(), WORKBOOK: report_workbook(heading, [Section("", [perils]), *sections])}


def _headline(report: TotalContext, headlines: dict[str, Headline]) -> Headline:
    status = min((each.status for each in headlines.values()), key=WORST_FIRST.index)
    by_verdict: dict[str, list[str]] = {}
    for peril, each in sorted(headlines.items(), key=lambda pair: WORST_FIRST.index(pair[1].status)):
        by_verdict.setdefault(each.verdict, []).append(peril)
    verdict, *others = (f"{f.listed(perils)}: {words}" for words, perils in by_verdict.items())
    if missing := report.result.total.missing:
        verdict, others = f"The total is incomplete: it leaves out {f.listed(missing)}.", [verdict, *others]
        status = min(status, "warn", key=WORST_FIRST.index)
    unpriced = [
        peril for peril, own in report.perils.items() if peril not in missing and not own.figures.premium
    ]
    is_partly_priced = any(own.figures.premium for own in report.perils.values()) and bool(unpriced)
    lists = {
        "Since the last run": list(_changes(report)),
        "There is no total loss ratio": [f"There is no premium for {f.listed(unpriced)}."] * is_partly_priced,
        "Claims of no peril": [unassigned(each, report.inputs.currency) for each in report.inputs.unassigned],
        "Calibrations that are not in force": [
            f"{peril}: {own.result.held_because}"
            for peril, own in report.perils.items()
            if own.result.held_because
        ],
    }
    alerts = [(f"{peril}: {name}", alert) for peril, each in headlines.items() for name, alert in each.alerts]
    return Headline(
        status,
        verdict,
        "\n".join([*others, total_change(report.result.total)]),
        alerts,
        total_tiles(report),
        lists,
    )


def _changes(report: TotalContext) -> Iterator[str]:
    if blocked := report.since.blocked:
        yield f"Blocked, for some perils or all: {f.listed(map(f.long_date, blocked))}."
    compared = {
        peril: own
        for peril, own in report.perils.items()
        if own.previous and own.result.status == "completed"
    }
    moves = [f"{peril}: {words}" for peril, own in compared.items() if (words := alert_moves(own))]
    yield from moves or [f"No alert was open or has opened for {f.listed(compared)}."] * bool(compared)
    if report.previous and not report.previous.total.missing and not report.result.total.missing:
        for words in tile_moves(total_tiles(replace(report, result=report.previous)), total_tiles(report)):
            yield f"The last complete total was as of {f.long_date(report.previous.as_of)}. {words}"
    yield from map(decision, report.since.decisions)


def total_tiles(report: TotalContext) -> list[Tile]:
    total = report.result.total
    return [
        tile._replace(label=tile.label + " (incomplete)" * bool(total.missing)) for tile in _tiles(report)
    ]


def _tiles(report: TotalContext) -> Iterator[Tile]:
    total, as_of = report.result.total, report.result.as_of
    if total.change is not None:
        detail = "Next twelve months' policies, at ultimate. The sum of the perils' parts."
        yield Tile("Indicated change in cost", f.change(total.change), detail, "Perils")
    for year in total.years[-1:]:
        yield ultimate_tile(year, as_of, report.rough_money, "Ultimates by peril")
    yield from premium.premium_tiles(total.loss_ratios, total.written, as_of)


def _perils(report: TotalContext, headlines: dict[str, Headline]) -> Table:
    total = report.result.total
    year, label = premium.leading_year([each.accident_year for each in total.years], report.result.as_of)
    shares = {each.peril: vars(each) for each in total.shares}

    def of_the_year(*figures: Any) -> dict[str, Any]:
        return {
            key: value for each in figures if each.accident_year == year for key, value in vars(each).items()
        }

    def own_figures(own: Context) -> dict[str, Any]:
        if own.result.status == "blocked":
            return {}
        return of_the_year(*own.years, *(own.figures.premium.years if own.figures.premium else []))

    rows = [
        own_figures(own)
        | shares.get(peril, {})
        | {"peril": peril, "link": file_of(peril, REPORT), "status": headlines[peril].status}
        | {
            "alerts": "Blocked"
            if own.result.status == "blocked"
            else f.listed(sorted({each.kind for each in own.result.open_alerts})) or "None"
        }
        for peril, own in report.perils.items()
    ]
    summed = {"weight": 1.0, "change": total.change, "part": total.change} if shares else {}
    rows.append(of_the_year(*total.years, *total.loss_ratios) | summed | {"peril": _total_label(report)})
    columns = [
        Column("Peril", "peril"),
        Column("Result", "status"),
        Column("Alerts", "alerts"),
        Column(f"{label} at ultimate", "ultimate", report.money),
        Column("Earned premium", "premium", report.money),
        Column("Loss ratio", "loss_ratio", f.percent),
        Column("Priced for", "priced", f.percent),
        Column("Share of cost", "weight", f.whole_percent),
        Column("Indicated change", "change", f.change),
        Column("Part in the total", "part", f.change),
    ]
    note = (
        "The indicated change is in next year's cost against each peril's model. A peril has one even where no "
        "change in prices is advised. Each peril's part is its change times its share of the cost, so the parts add up."
    )
    shown = [column for column in columns if any(column.key in row for row in rows)]
    return Table("Perils", shown, rows, note * bool(shares))


def _total_label(report: TotalContext) -> str:
    return TOTAL + " (incomplete)" * bool(report.result.total.missing)


def total_sections(report: TotalContext) -> list[Section]:
    total = report.result.total
    if not total.years:
        return []
    caveat = f"These totals leave out {f.listed(total.missing)}." * bool(total.missing)
    counted = {peril: own for peril, own in report.perils.items() if peril not in total.missing}
    rows = [
        vars(year)
        | {
            f"of {peril}": each.ultimate
            for peril, own in counted.items()
            for each in own.years
            if each.accident_year == year.accident_year
        }
        for year in total.years
    ]
    amounts = {_total_label(report): "ultimate", "Range from": "lower", "to": "upper", "Reported": "reported"}
    columns = [
        Column("Accident year", "accident_year"),
        *(Column(peril, f"of {peril}", report.money) for peril in counted),
        *(Column(header, key, report.money) for header, key in amounts.items()),
    ]
    note = "The range adds up the perils' 90% ranges, as if they all erred the same way, so it is on the wide side."
    sections = [
        Section("What will the claims cost?", [caveat, Table("Ultimates by peril", columns, rows, note)])
    ]
    if total.loss_ratios:
        blocks = [
            caveat,
            SUMMED_RANGES,
            premium.years_chart(total.loss_ratios),
            premium.years_table(total.loss_ratios, report.money),
            *premium.written_table(total.written, report.money),
        ]
        sections.append(Section(premium.TITLE, blocks))  # type: ignore[arg-type]
    return sections + forecast(total.forecast, report.inputs.currency)
