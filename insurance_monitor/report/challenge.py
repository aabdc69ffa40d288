"""The challenge report: the verdict, what to do, and each contest."""

from collections.abc import Mapping
from datetime import date
from itertools import starmap
from typing import NamedTuple

import numpy as np

from insurance_monitor.findings import Finding
from insurance_monitor.governance.alerts.message import alert_name
from insurance_monitor.indication.results import Indication
from insurance_monitor.modelling.challenger import Challenge
from insurance_monitor.modelling.challenger.results import ContestResult, DecileRates, Margin
from insurance_monitor.report import formats
from insurance_monitor.report.charts import Series, chart
from insurance_monitor.report.files import file_of
from insurance_monitor.report.pages import Chart, Column, Section, Table, render
from insurance_monitor.report.wording.indication import explanation, rough

HEADLINES = {
    "keep": ("pass", "Keep the model"),
    "rebase": ("warn", "Rebase the model"),
    "replace": ("fail", "Replace the model"),
}
RIVALS = {"constant": "constant", "champion": "champion", "rebased": "rebased champion"}
NOTE = (
    "Lower deviance is better. A/E is actual over expected. Each margin is the deviance saved, as a "
    "multiple of its noise from seeds and from sampling. Under 2 is a draw. The rebased champion has a "
    "factor for the book and for each of the indication's segments, set on the same claims as each refit."
)
RELATIVITY_COLUMNS = [
    Column("Feature", "feature"),
    Column("Level", "level"),
    Column("Share of expected claims", "share", formats.percent),
    Column("Multiplied by", "relativity", formats.factor),
]
FOLD_COLUMNS = [
    Column("Use", "use", formats.words),
    Column("Trained from", "train_start", formats.long_date),
    Column("Trained to", "train_end", formats.long_date),
    Column("Scored from", "test_start", formats.long_date),
    Column("Scored to", "test_end", formats.long_date),
]
DESIGN_COLUMNS = [
    Column("Measure", "measure", formats.words),
    Column("Features, strongest first", "features"),
    Column("Depth", "depth", formats.whole),
    Column("L2", "l2_leaf_reg", formats.whole),
    Column("Saved model's gap", "gap", formats.percent),
]


class Standing(NamedTuple):
    """What a run says of the same book and date. ``tables`` names the file of each model that is to be rebased."""

    indication: Indication
    alerts: list[Finding]
    tables: dict[str, str]
    currency: str
    peril: str | None


def render_challenge(
    book: str, as_of: date, result: Challenge, standing: Standing, files: Mapping[str, str]
) -> str:
    """``files`` has each candidate's name in the store."""
    status, headline = HEADLINES[result.verdict.action]
    places = {measure: f"{name}, in this book's folder of the store," for measure, name in files.items()}
    places |= {name: f"{name}, which is beside this report," for name in standing.tables.values()}
    return render(
        "challenge.html",
        book=f"{book}: {standing.peril}" if standing.peril else book,
        as_of=as_of,
        status=status,
        headline=headline,
        reason=reason(result, standing),
        steps=next_steps(result, standing, places),
        sections=[*starmap(_contest, result.figures.contests.items()), _method(result)],
    )


def reason(result: Challenge, standing: Standing) -> str:
    verdict, contests, sentences = result.verdict, result.figures.contests, []
    for measure in verdict.replace:
        lead, gain = contests[measure].margins["rebased"], contests[measure].gain
        sentences.append(
            f"A refit of {measure} beats the model as the indication would rebase it, by "
            f"{_to_a_tenth(lead.multiple):.1f} times the noise."
        )
        if gain:
            sentences.append(
                f"That is like removing a typical error of {lead.worth:.0%} from each price, or about "
                f"{rough(gain, standing.currency)} a year of overcharges and undercharges together. "
                "It is not a forecast of profit."
            )
        if contests[measure].margins["constant"].result == "loss":
            sentences.append(f"One flat {measure} did better still, so review the rating factors themselves.")
    if not verdict.replace:
        sentences.append("No refit beats the indication by a clear and material margin.")
    if not verdict.replace or verdict.factors:
        sentences.append(explanation(standing.indication, standing.currency))
    answered = {*verdict.replace, *verdict.factors}
    for alert in standing.alerts:
        is_refitted = bool(verdict.replace) and (
            alert.kind not in ("frequency", "severity") or {alert.kind, "cost"} & {*verdict.replace}
        )
        is_rebased = bool(answered and alert.advice and alert.advice.change is not None)
        fate = (
            "The refit answers"
            if is_refitted
            else "The rebase answers"
            if is_rebased
            else "Nothing here answers"
        )
        sentences.append(f"{fate} the alert on {alert_name(vars(alert))}.")
    return " ".join(sentences)


def next_steps(result: Challenge, standing: Standing, places: Mapping[str, str]) -> list[str]:
    """``places`` says where each candidate and each table is."""
    verdict, steps = result.verdict, []
    section = f"in the model of the peril '{standing.peril}'" if standing.peril else "under [model]"
    for measure in filter(places.__contains__, verdict.replace):
        also = ", with no severity," if measure == "cost" else ""
        file = file_of(standing.peril, f"{measure}-refit.cbm")
        steps.append(
            f"Copy {places[measure]} to {file} beside the book file. In that file, "
            f'set {measure} = "{file}"{also} {section}.'
        )
    if steps:
        last = result.figures.test_folds[-1].test_end
        steps.append(
            f"There too, set trained_through = {last}, and in_force_from to the first day that it prices. The next run "
            "records the change, and takes its intervals from the present model's errors. "
            "The refit is at the level of the last twelve months, so follow that run's indication for any trend."
        )
    return steps + [
        f"Load {places[name]} into the rating engine, or add it to the list for {measure} {section}."
        for measure, name in standing.tables.items()
    ]


def margin(found: Margin | None) -> str:
    return "" if found is None else f"{_to_a_tenth(found.multiple):+z.1f} {found.result}".replace("-", "−")


def _to_a_tenth(multiple: float) -> float:
    """Towards zero, so that a draw never reads as 2.0."""
    return float(np.trunc(10 * multiple) / 10)


def _contest(measure: str, contest: ContestResult) -> Section:
    level, finalist = contest.level, contest.finalist
    summary = (
        f"Actual {measure} is {level.factor:.3f} times the champion's (99% range {level.lower:.3f} to "
        f"{level.upper:.3f}). The finalist, chosen before the test, is {finalist}."
    )
    if contest.champion_errs_on:
        summary += f" The champion's errors in the latest year seem to vary by {', '.join(contest.champion_errs_on)}."
    columns = [
        Column("Model", "name"),
        Column("Deviance", "deviance", lambda value: f"{value:,.4f}"),
        Column("Gini", "gini", formats.factor),
        Column("Top-decile lift", "top_decile_lift", formats.decimal),
        Column("A/E", "balance", formats.factor),
        *(Column(f"Against {name}", rival, margin) for rival, name in RIVALS.items()),
    ]
    rows = {
        each.name: {**vars(each), **each.margins, "name": RIVALS.get(each.name, each.name)}
        for each in contest.entrants
    }
    leading = [rows.pop(name) for name in (*RIVALS, finalist)]
    note = "Each feature's rows average 1, and the base is the change in the whole book. Interactions are not shown."
    tables = [
        Table(
            "The refit, as changes to the model's relativities",
            RELATIVITY_COLUMNS,
            contest.relativities,
            note,
        ),
        Table("The finalist and the baselines", columns, leading, NOTE),
        Table("The other arms", columns, list(rows.values()), folded=True),
    ]
    return Section(formats.words(measure), [summary, *tables, [_double_lift(contest.double_lift)]])


def _double_lift(deciles: list[DecileRates]) -> Chart:
    names = {"actual": "Actual", "challenger": "Finalist", "rebased": "Rebased champion"}
    series = [Series(name, [getattr(row, key) for row in deciles]) for key, name in names.items()]
    svg = chart(range(1, len(deciles) + 1), series, x_title="Tenth of the book, by finalist ÷ champion")
    caption = "The two disagree most at the ends. The better one follows the actual line there."
    return Chart("Double lift", svg, caption)


def _method(result: Challenge) -> Section:
    figures, gaps = result.figures, {measure: each.gap for measure, each in result.candidates.items()}
    uses = {"tuning": figures.tuning_folds, "test": figures.test_folds}
    folds = [{"use": use, **vars(fold)} for use in uses for fold in uses[use]]
    designs = [
        {"measure": name, **vars(each.design), "features": ", ".join(each.features), "gap": gaps.get(name)}
        for name, each in figures.contests.items()
    ]
    summary = (
        f"The test holds {figures.test_claims:,} reported claims, developed to ultimate. Tuning ran "
        f"{figures.trials} trials for each measure. A change that began in the last fold cannot have been "
        "learnt in time to win it."
    )
    note = "The gap is how far the saved model's rates lie from the finalist's, on average."
    tables = [Table("Folds", FOLD_COLUMNS, folds), Table("Designs", DESIGN_COLUMNS, designs, note)]
    return Section("How it was tested", [summary, *tables])
