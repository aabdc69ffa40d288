"""The challenge report: the verdict, what to do, and each contest."""

from collections.abc import Mapping
from datetime import date
from itertools import starmap

from insurance_monitor.modelling.challenger import Challenge
from insurance_monitor.modelling.challenger.results import ContestResult, DecileRates, Margin
from insurance_monitor.report import formats
from insurance_monitor.report.charts import Series, chart
from insurance_monitor.report.pages import Chart, Column, Section, Table, render

HEADLINES = {
    "keep": ("pass", "Keep the model"),
    "rebase": ("warn", "Rebase the model"),
    "replace": ("fail", "Replace the model"),
}
RIVALS = {"constant": "constant", "champion": "champion", "rebased": "rebased champion"}
NOTE = (
    "Lower deviance is better. A/E is actual over expected. Each margin is the deviance saved, as a "
    "multiple of its noise from seeds and from sampling. Under 2 is a draw."
)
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


def render_challenge(book: str, as_of: date, result: Challenge, files: Mapping[str, str]) -> str:
    """``files`` has each candidate's name in the store."""
    status, headline = HEADLINES[result.verdict.action]
    places = {measure: f"{name}, in this book's folder of the store," for measure, name in files.items()}
    return render(
        "challenge.html",
        book=book,
        as_of=as_of,
        status=status,
        headline=headline,
        reason=reason(result),
        steps=next_steps(result, places),
        sections=[*starmap(_contest, result.figures.contests.items()), _method(result)],
    )


def reason(result: Challenge) -> str:
    verdict = result.verdict
    sentences = [
        f"A refit of {measure} beats the model even after rebasing, by "
        f"{result.figures.contests[measure].margins['rebased'].multiple:.1f} times the noise."
        for measure in verdict.replace
    ] or ["No refit beats the rebased model by a clear and material margin."]
    sentences += [
        f"Actual {measure} is {abs(factor - 1):.1%} {'above' if factor > 1 else 'below'} the model's."
        for measure, factor in verdict.factors.items()
    ]
    if verdict.action == "keep":
        sentences.append(
            f"The model's level is within noise, or within {100 * verdict.materiality:g}%, of the claims."
        )
    return " ".join(sentences)


def next_steps(result: Challenge, places: Mapping[str, str]) -> list[str]:
    """``places`` says where each candidate is."""
    verdict, steps = result.verdict, []
    for measure in filter(places.__contains__, verdict.replace):
        also = ", with no severity," if measure == "cost" else ""
        steps.append(
            f"Copy {places[measure]} to {measure}-refit.cbm beside the book file. In that file, "
            f'set {measure} = "{measure}-refit.cbm"{also} under [model].'
        )
    if steps:
        last = result.figures.test_folds[-1].test_end
        steps.append(
            f"Set trained_through = {last}, and in_force_from to the first day that it prices. The next run "
            "records the change, and takes its intervals from the present model's errors."
        )
    return steps + [f"Multiply predicted {name} by {factor:.3f}." for name, factor in verdict.factors.items()]


def margin(found: Margin | None) -> str:
    return "" if found is None else f"{found.multiple:+z.1f} {found.result}".replace("-", "−")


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
    tables = [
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
