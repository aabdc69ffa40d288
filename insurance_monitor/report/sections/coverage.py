"""Whether the intervals held, and the calibration that follows them."""

from collections.abc import Sequence

import numpy as np

from insurance_monitor.conformal.results import LevelCoverage, Target
from insurance_monitor.report import formats as f
from insurance_monitor.report.charts import Series, chart
from insurance_monitor.report.context import Context, column_of, year_span
from insurance_monitor.report.pages import Chart, Column, Section, Table
from insurance_monitor.report.wording.coverage import coverage_in_a_sentence, reference_change
from insurance_monitor.results.outputs import JudgedYear, RunInBrief

TARGETS: dict[Target, str] = {"cost": "Policy cost", "severity": "Claim severity", "count": "Claim count"}
BY_YEAR = "Coverage by year"
COVERAGE_COLUMNS = [
    Column("Rows", "rows", f.whole),
    Column("Mean prediction", "mean_prediction", f.figure),
    Column("Coverage", "coverage", f.percent),
    Column("Band from", "coverage_low", f.percent),
    Column("to", "coverage_high", f.percent),
    Column("Attainable", "attainable", f.percent),
    Column("Missed below", "below", f.percent),
    Column("Missed above", "above", f.percent),
    Column("Width", "width", f.figure),
    Column("Interval score", "interval_score", f.figure),
]


def main_judgement(report: Context) -> JudgedYear | None:
    """The newest year that has run long enough to chart, which in January is the one just ended."""
    years, young = (
        [each for each in report.figures.judged if each.coverage.targets],
        report.result.as_of.month < 4,
    )
    return next(
        (each for each in years if not (young and each.coverage.partial)), years[0] if years else None
    )


def year_judged(judgement: JudgedYear) -> str:
    return f"{judgement.accident_year}{' so far' * judgement.coverage.partial}"


def coverage(report: Context) -> Section:
    judgement = main_judgement(report)
    checks = report.checks("Coverage checks", "coverage")
    if judgement is None:
        return Section("Do the intervals hold?", [*checks, _calibration(report)])
    return Section(
        "Do the intervals hold?",
        [
            *(
                coverage_in_a_sentence(each.coverage, year_judged(each))
                for each in report.figures.judged[::-1]
            ),
            _what_was_judged(judgement),
            decile_charts(report),
            "Dots are the share of outcomes inside their interval, with a 95% band that allows for development "
            "error. The dashed line is what is attainable: above the level wherever the chance of no claim, or "
            "a whole number of claims, forces it higher.",
            _summary(report),
            over_time(report.result.history),
            *(
                table
                for target, levels in judgement.coverage.targets.items()
                for table in _detail(target, levels)
            ),
            *deciles_by_run(report.result.history),
            _calibration(report),
            *checks,
        ],
    )


def _what_was_judged(judgement: JudgedYear) -> str:
    source = (
        f"the intervals issued on {f.long_date(judgement.issued_on)}"
        if judgement.issued_on
        else "the intervals that a run at the end of the year before would have issued"
    )
    return (
        f"The charts show accidents of {year_judged(judgement)}, against {source}, "
        f"calibrated on {year_span(judgement.calibration_years)}."
        + " The model was trained on those years, which makes the intervals too narrow." * judgement.in_sample
        + (
            f" Only accidents from {f.long_date(first)} test the current model."
            if (first := judgement.accidents_from)
            else ""
        )
        + " These figures are provisional: part of the year's cost is still an estimate."
        * judgement.coverage.provisional
    )


def decile_charts(report: Context) -> list[Chart]:
    targets = year.coverage.targets if (year := main_judgement(report)) else {}
    return [_by_decile(target, levels[0], len(targets)) for target, levels in targets.items()]


def _by_decile(target: Target, result: LevelCoverage, across: int) -> Chart:
    rows = result.deciles
    series = [
        Series(
            "Coverage",
            column_of(rows, "coverage"),
            "points",
            column_of(rows, "coverage_low"),
            column_of(rows, "coverage_high"),
        ),
        Series("Attainable", column_of(rows, "attainable"), "target"),
    ]
    svg = chart(
        column_of(rows, "group"),
        series,
        f.percent,
        "Decile of prediction",
        max(across, 2),
    )
    return Chart(f"{TARGETS[target]}, {result.level * 100:g}% intervals", svg)


def over_time(history: list[RunInBrief]) -> list[Chart]:
    """Against what is attainable, since that falls through a year as each policy earns more of it."""
    latest = list(history[-1].coverage) if len(history) > 1 else []
    charts = []
    for target in latest[:2]:
        runs = {f.month(run.as_of): run.coverage[target] for run in history if target in run.coverage}
        gaps = [np.subtract([run.overall, *run.deciles], run.attainable) for run in runs.values()]
        places = {"All": 0, "Top decile": -1, "Bottom decile": 1}
        series = [Series(name, [gap[place] for gap in gaps]) for name, place in places.items()]
        caption = "Each run judges its accident year to date, so early points rest on few claims."
        svg = chart(list(runs), series, f.change)
        charts.append(Chart(f"{TARGETS[target]}: coverage less attainable, by run", svg, caption))
    return charts


def deciles_by_run(history: list[RunInBrief]) -> list[Table]:
    columns = [
        Column("Run", "as_of", f.month),
        Column("All", "overall", f.percent),
        *(Column(str(n), str(n), f.percent) for n in range(1, 11)),
    ]
    return [
        Table(
            f"{name} by decile, run by run",
            columns,
            [
                {"as_of": run.as_of, "overall": each.overall}
                | {str(n): share for n, share in enumerate(each.deciles, 1)}
                for run in history[::-1]
                if (each := run.coverage.get(target))
            ],
            folded=True,
            sheet=f"{name}, run by run",
        )
        for target, name in TARGETS.items()
    ]


def _summary(report: Context) -> Table:
    rows = [
        vars(result.overall)
        | {
            "year": year_judged(judgement),
            "target": TARGETS[target],
            "level": result.level,
            "claimants": result.claimants if target != "severity" else None,
            "baseline": result.baseline.coverage,
            "baseline_width": result.baseline.width,
            "basis": "Provisional" if judgement.coverage.provisional else "Final",
        }
        for judgement in report.figures.judged
        for target, levels in judgement.coverage.targets.items()
        for result in (levels if judgement is main_judgement(report) else levels[:1])
    ]
    columns = [
        Column("Accident year", "year"),
        Column("Target", "target"),
        Column("Level", "level", f.percent),
        Column("Coverage", "coverage", f.percent),
        Column("Attainable", "attainable", f.percent),
        Column("Among claimants", "claimants", f.percent),
        Column("Width", "width", f.figure),
        Column("Parametric coverage", "baseline", f.percent),
        Column("Parametric width", "baseline_width", f.figure),
        Column("Basis", "basis"),
    ]
    note = (
        "Most policies have no claim, so coverage among claimants is far below the level by design. "
        "Parametric is the textbook Tweedie interval, which is not conformal and has no guarantee. "
        "For severity, a policy's claims share the weight of one row. A dash for a width means unbounded."
    )
    return Table(BY_YEAR, columns, rows, note)


def _detail(target: Target, levels: Sequence[LevelCoverage]) -> list[Table]:
    deciles = [vars(row) | {"level": result.level} for result in levels for row in result.deciles]
    segments = [vars(row) | {"feature": name} for name, rows in levels[0].segments.items() for row in rows]
    by_decile = [Column("Level", "level", f.percent), Column("Decile", "group"), *COVERAGE_COLUMNS]
    by_segment = [Column("Feature", "feature"), Column("Band", "group"), *COVERAGE_COLUMNS]
    return [
        Table(f"{TARGETS[target]} by decile", by_decile, deciles, folded=True),
        Table(f"{TARGETS[target]} by segment", by_segment, segments, folded=True),
    ]


def _calibration(report: Context) -> Table:
    made, compared = report.figures.calibration, report.figures.comparisons[-1:]
    changes = {
        target: vars(each) | {"tested_at": each.reference.level, "tested": reference_change(each)}
        for last in compared
        for target, each in last.targets.items()
    }
    rows = [
        vars(part)
        | changes.get(target, {"width_change": None, "coverage_change": None})
        | {"target": TARGETS[target], "years": year_span(part.years)}
        for target, part in (made.targets if made else {}).items()
    ]
    columns = [
        Column("Target", "target"),
        Column("Accident years", "years"),
        Column("Rows", "rows", f.whole),
        Column("Ranked", "ranked", f.whole),
        Column("Mean width", "width", f.figure),
        Column("Could be from", "width_low", f.figure),
        Column("to", "width_high", f.figure),
        Column("Change in width", "width_change", f.change),
        Column("Change in coverage", "coverage_change", f.change),
    ]
    if changes:
        columns += [
            Column("Width tested at", "tested_at", f.percent),
            Column("Tested change", "tested", f.change),
        ]
    when = "once someone approves it" if report.settings.approval == "required" else "from this run"
    use = report.result.held_because or f"It applies {when}."
    if report.inputs.prior.is_past:
        use = "It is not used, because a later month had been run."
    basis = (
        "These intervals are parametric: they are not conformal and have no guarantee."
        if report.settings.intervals.method == "parametric"
        else "The ranked rows set the bounds, and the others shape them. For severity they are policies with a claim."
    )
    note = (
        f"{basis} Widths and their changes are at the {report.settings.intervals.level * 100:g}% level, and mean widths "
        "are for a full year's cover. Changes are against the last earlier month's calibration. "
        + (
            "The width alert reads the tested change, which is on a fixed set of risks. For cost and count that is at "
            "a higher level, since at lower ones most intervals are the single point zero and a mean width can leap. "
        )
        * bool(changes)
        + use
    )
    return Table("The new calibration", columns, rows, note)
