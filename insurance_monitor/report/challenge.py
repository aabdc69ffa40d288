"""The challenge report: the verdict, what to do, and each contest."""

from collections.abc import Mapping
from typing import Any

from insurance_monitor.report import formats
from insurance_monitor.report.charts import Series, chart
from insurance_monitor.report.pages import Chart, Column, Section, Table, render

Document = Mapping[str, Any]
HEADLINES = {
    "keep": ("pass", "Keep the model"),
    "rebase": ("warn", "Rebase the model"),
    "replace": ("fail", "Replace the model"),
}
RIVALS = {"constant": "constant", "champion": "champion", "rebased": "rebased champion"}
NOTE = (
    "Lower deviance is better. Balance is actual over expected. Each margin is the deviance saved, as a "
    "multiple of its noise from seeds and from sampling. Under 2 is a draw."
)


def render_challenge(result: Document) -> str:
    status, headline = HEADLINES[result["verdict"]]
    sections = [_contest(measure, contest) for measure, contest in result["contests"].items()]
    return render(
        "challenge.html",
        result=result,
        status=status,
        headline=headline,
        steps=next_steps(result),
        sections=[*sections, _method(result)],
    )


def next_steps(result: Document) -> list[str]:
    steps = []
    for measure in filter(result["candidates"].__contains__, result["replace"]):
        candidate = result["candidates"][measure]
        source = candidate.get("path") or f"{candidate['file']}, in this book's folder of the store,"
        also = ", with no severity," if measure == "cost" else ""
        steps.append(
            f"Copy {source} to {measure}-refit.cbm beside the book file. In a copy of that file, "
            f'set {measure} = "{measure}-refit.cbm"{also} under [model].'
        )
    if steps:
        last = result["test_folds"][-1]["test_end"]
        steps.append(
            f"Set trained_through = {last}. Monthly runs need a whole accident year that the model has not "
            f"seen, so keep running the present book file until {int(last[:4]) + 1} is complete."
        )
    return steps + [
        f"Multiply predicted {measure} by {factor:.3f}." for measure, factor in result["factors"].items()
    ]


def margin(found: Document | None) -> str:
    return "" if found is None else f"{found['multiple']:+z.1f} {found['result']}".replace("-", "−")


def _contest(measure: str, contest: Document) -> Section:
    level, finalist = contest["level"], contest["finalist"]
    summary = (
        f"Actual {measure} is {level['factor']:.3f} times the champion's (99% range {level['lower']:.3f} to "
        f"{level['upper']:.3f}). The finalist, chosen before the test, is {finalist}."
    )
    if contest["champion_errs_on"]:
        summary += f" The champion's errors in the latest year seem to vary by {', '.join(contest['champion_errs_on'])}."
    columns = [
        Column("Model", "name"),
        Column("Deviance", "deviance", lambda value: f"{value:,.4f}"),
        Column("Gini", "gini", formats.factor),
        Column("Top-decile lift", "top_decile_lift", formats.decimal),
        Column("Balance", "balance", formats.factor),
        *(Column(f"Against {name}", rival, margin) for rival, name in RIVALS.items()),
    ]
    rows = {
        each["name"]: {**each, **each["margins"], "name": RIVALS.get(each["name"], each["name"])}
        for each in contest["entrants"]
    }
    leading = [rows.pop(name) for name in (*RIVALS, finalist)]
    return Section(
        formats.words(measure),
        [
            summary,
            Table("The finalist and the baselines", columns, leading, NOTE),
            Table("The other arms", columns, list(rows.values()), folded=True),
            [_double_lift(contest["double_lift"])],
        ],
    )


def _double_lift(tenths: list[Document]) -> Chart:
    names = {"actual": "Actual", "challenger": "Finalist", "rebased": "Rebased champion"}
    series = [Series(name, [row[key] for row in tenths]) for key, name in names.items()]
    svg = chart(range(1, len(tenths) + 1), series, x_title="Tenth of the book, by finalist ÷ champion")
    return Chart(
        "Double lift", svg, "The two disagree most at the ends. The better one follows the actual line there."
    )


def _method(result: Document) -> Section:
    folds = [{"use": use, **fold} for use in ("tuning", "test") for fold in result[f"{use}_folds"]]
    dates = {
        "Trained from": "train_start",
        "Trained to": "train_end",
        "Scored from": "test_start",
        "Scored to": "test_end",
    }
    designs = [
        {
            "measure": measure,
            **contest["design"],
            "features": ", ".join(contest["features"]),
            "gap": result["candidates"].get(measure, {}).get("gap"),
        }
        for measure, contest in result["contests"].items()
    ]
    return Section(
        "How it was tested",
        [
            f"The test holds {result['test_claims']:,} reported claims, developed to ultimate. Tuning ran "
            f"{result['trials']} trials for each measure. A change that began in the last fold cannot have been "
            "learnt in time to win it.",
            Table(
                "Folds",
                [
                    Column("Use", "use", formats.words),
                    *(Column(header, key, formats.long_date) for header, key in dates.items()),
                ],
                folds,
            ),
            Table(
                "Designs",
                [
                    Column("Measure", "measure", formats.words),
                    Column("Features, strongest first", "features"),
                    Column("Depth", "depth", formats.whole),
                    Column("L2", "l2_leaf_reg", formats.whole),
                    Column("Saved model's gap", "gap", formats.percent),
                ],
                designs,
                "The gap is how far the saved model's rates lie from the finalist's, on average.",
            ),
        ],
    )
