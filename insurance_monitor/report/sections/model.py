"""Which model is judged, how it has changed, and a new one against the old."""

from insurance_monitor.checks.model_changes.results import AsSold, BeforeAndAfter, ModelResult
from insurance_monitor.metrics import Estimate
from insurance_monitor.report import formats as f
from insurance_monitor.report.context import Context
from insurance_monitor.report.pages import Column, Section, Table
from insurance_monitor.report.sections.drift import span
from insurance_monitor.report.wording.models import describe_change

ORIGINS = {
    "declared": "Declared in the book file",
    "edited": "The book file was edited",
    "rescored": "Old policies were rescored",
    "found": "Found in the predictions",
}
SOURCES = {
    "earlier": "the earlier model's predictions, which were made without seeing those claims",
    "out_of_fold": "the model's out-of-fold predictions",
    "own": "the model's own predictions",
}


def model_changes(report: Context) -> list[Section]:
    """Nothing for a model that has stood still."""
    model = report.model
    if not (model.changes or model.indexed or model.relevelled):
        return []
    rows = [
        vars(each)
        | {"what": f"{f.words(each.measure)} was {describe_change(each)}", "origin": ORIGINS[each.origin]}
        for each in reversed(model.changes)
    ]
    columns = [
        Column("New policies from", "since", f.long_date),
        Column("Change", "what"),
        Column("How it is known", "origin"),
        Column("Model", "version"),
    ]
    blocks: list[str | Table] = [
        f"Alerts and advice concern the current model, {model.label}. Every policy is brought to its predictions, "
        "so a change that has been made is not asked for again.",
        Table("Changes to the model", columns, rows),
        *_notes(model),
    ]
    return [
        Section(
            "How has the model changed?", blocks + (_as_sold(report, model.as_sold) if model.as_sold else [])
        )
    ]


def _notes(model: ModelResult) -> list[str]:
    notes = [
        f"Predicted {name} is indexed: it moves gradually with the start date, by {f.change(rate)} over the last "
        "year. The index counts as part of the model."
        for name, rate in model.indexed.items()
    ]
    notes += [
        f"Before {day:%B %Y}, {name} was in line with an earlier model and not with this one. Those accidents are "
        "charted, and they have no part in the advice."
        for name, day in model.regime_from.items()
    ]
    return notes + [
        f"The new intervals take their {name} errors from {SOURCES[each.source]}. Those were multiplied by "
        f"{f.factor(each.factor)} to take out an error in level that the current model does not share."
        for name, each in model.relevelled.items()
    ]


def _as_sold(report: Context, sold: AsSold) -> list[str | Table]:
    rows = [{"measure": name, "sold": was, "current": now} for name, (was, now) in sold.levels.items()]
    columns = [
        Column("Measure", "measure", f.words),
        Column("Against the predictions at sale", "sold", f.change),
        Column("Against the current model", "current", f.change),
    ]
    note = f"Claims on accidents of {span(sold.window)}."
    if sold.shortfall is not None:
        side = "more" if sold.shortfall > 0 else "less"
        note += (
            f" At ultimate they cost about {report.rough_money(abs(sold.shortfall))} {side} than was priced."
        )
    blocks: list[str | Table] = [Table("As sold and current", columns, rows, note)]
    if sold.in_force and abs(sold.in_force) >= 1:
        blocks.append(
            f"The policies in force were priced about {report.rough_money(abs(sold.in_force))} a year "
            f"{'below' if sold.in_force > 0 else 'above'} the current model. That gap runs off as they renew."
        )
    return blocks


def before_and_after(compared: BeforeAndAfter) -> Section:
    def row(name: str, pair: tuple[Estimate, Estimate], write: f.Format, less: float = 0) -> dict[str, str]:
        old, new = (
            f"{write(each.value - less)} ({write(each.lower - less)} to {write(each.upper - less)})"
            for each in pair
        )
        return {"figure": name, "old": old, "new": new}

    rows = [row("Claims against the model", compared.balance, f.change, 1)]
    if compared.gini:
        rows.append(
            row(
                f"Gini for {'frequency' if compared.measure == 'frequency' else 'cost'}",
                compared.gini,
                f.factor,
            )
        )
    seen = (
        "neither model was fitted on them"
        if compared.unseen
        else "the new model was fitted on them, which flatters it"
    )
    if compared.unseen and compared.is_rebase:
        seen = "a rebase that was set on these claims balances them by design"
    note = f"Accidents of {span(compared.window)}, with 90% ranges; {seen}. A higher Gini ranks risks better."
    moved = [Column("Share of policies", "share", f.percent), Column("Prediction moved by", "move", f.change)]
    business = "Both models on the policies written in the last twelve months."
    return Section(
        f"{f.words(compared.measure)}, changed on {f.long_date(compared.since)}",
        [
            Table(
                "Balance and ranking",
                [Column("", "figure"), Column("Before", "old"), Column("After", "new")],
                rows,
                note,
            ),
            Table("How far predictions moved", [Column("Move", "label"), *moved], compared.by_size, business),
            Table(
                "Whose predictions moved most against the rest",
                [Column("Segment", "label"), *moved],
                compared.by_segment,
            ),
        ],
    )
