"""What to charge: the walk to the indication, its factors, and the events that were set apart."""

from math import expm1

from insurance_monitor.indication.results import Indication
from insurance_monitor.report import formats as f
from insurance_monitor.report.context import Context
from insurance_monitor.report.pages import Column, Section, Table
from insurance_monitor.report.sections.drift import span
from insurance_monitor.report.wording.indication import advice, event_name

INDICATION = "The indication"
STEPS = {
    "experience": "Claims reported so far on accidents of {window}, against what the model expects in the end",
    "development": "What is still to be reported, and to be revised",
    "events": "Events taken out, and their long-run load of {load} put in",
    "large_losses": "Large losses capped, and their long-run share put back",
    "trend": "From those accidents to those of the policies to be written: any step in level, then {trend} a year",
    "credibility": "What chance, weather or an unconfirmed change may explain, or is too small to advise",
}


def indication(report: Context) -> list[Section]:
    if not (found := report.figures.indication):
        return []
    return [
        Section(
            "What should be charged?",
            [
                advice(found, report.inputs.settings.currency),
                _answer(report, found),
                _walk(report, found),
                _factors(found),
                _events(report),
            ],
        )
    ]


def _answer(report: Context, found: Indication) -> Table:
    columns = [
        Column("Measure", "measure", f.words),
        Column("Policies written from", "written_from", f.long_date),
        Column("to", "written_to", f.long_date),
        Column("Indicated change", "change", f.change),
        Column("90% range from", "lower", f.change),
        Column("to", "upper", f.change),
        Column("In money a year", "annual_cost", report.money),
        Column("Advice", "action", f.words),
    ]
    note = "Against the current model, at ultimate and at the last twelve months' mix of business."
    return Table(INDICATION, columns, [found] * (found.change is not None), note)


def _load(report: Context, measure: str) -> str:
    load = report.figures.events.loads.get(measure)
    return f.percent(expm1(load.value) if load else 0.0)


def _walk(report: Context, found: Indication) -> Table:
    names = {
        "window": span(report.figures.drift.window),
        "load": _load(report, found.measure),
        "trend": f.change(found.trend),
    }
    rows = [vars(each) | {"what": STEPS[each.step].format(**names)} for each in found.walk]
    columns = [
        Column("Step", "step", f.words),
        Column("What it allows for", "what"),
        Column("Factor", "factor", f.factor),
        Column("Change so far", "change", f.change),
    ]
    return Table(
        f"The walk to the indicated change in {found.measure}",
        columns,
        rows,
        "The factors multiply.",
        sheet="The walk to the indication",
    )


def _factors(found: Indication) -> Table:
    columns = [
        Column("Prediction", "measure", f.words),
        Column("Policies", "segment"),
        Column(f"Share of {found.measure}", "share", f.percent),
        Column("Multiply by", "relativity", f.factor),
        Column("Range from", "lower", f.factor),
        Column("to", "upper", f.factor),
    ]
    rows = [vars(each) | {"segment": each.segment or "All"} for each in found.factors]
    return Table(
        "The advised changes", columns, rows, "A policy takes every row that it fits. Ranges are 90%."
    )


def _events(report: Context) -> Table:
    events, found = report.figures.events, report.figures.indication
    columns = [
        Column("Event", "name"),
        Column("Accidents from", "first", f.long_date),
        Column("to", "last", f.long_date),
        Column("Claims so far", "claims", f.whole),
        Column("Usual", "usual_claims", f.whole),
    ]
    if any(each.cost is not None for each in events.listed):
        columns += [
            Column("Cost so far", "cost", report.money),
            Column("Above usual, at ultimate", "excess_cost", report.money),
        ]
    source = f"their excess over the book's {events.years:.1f} years, with no credit for a lull"
    source = source if report.inputs.settings.drift.event_load is None else "the event_load in the book file"
    note = (
        "These days are left out of levels, trends, segments and intervals, and are kept in the ultimates. "
        f"They return as a load of {_load(report, found.measure if found else 'cost')}, which is {source}."
    )
    return Table(
        "Events set apart", columns, [vars(each) | {"name": event_name(each)} for each in events.listed], note
    )
