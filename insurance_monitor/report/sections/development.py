"""The ultimates, the methods and triangles behind them, and how earlier estimates have moved."""

from datetime import date
from statistics import fmean
from typing import Any

from insurance_monitor.development.results import (
    AccidentYear,
    DevelopmentResult,
    LookBack,
    Projected,
    YearlyTriangle,
)
from insurance_monitor.report import formats as f
from insurance_monitor.report.charts import Series, chart
from insurance_monitor.report.context import Context, column_of
from insurance_monitor.report.formats import Format
from insurance_monitor.report.pages import Chart, Column, Section, Table
from insurance_monitor.report.wording.development import METHODS, reason_for_selection
from insurance_monitor.results.outputs import RunInBrief

YEARS_COMPARED = 4  # a size cap
TRIANGLES: dict[Projected, str] = {
    "incurred": "Incurred triangle",
    "paid": "Paid triangle",
    "count": "Claim count triangle",
}


def development(report: Context) -> Section:
    figures, years = report.figures.development, report.years
    assert figures, "a completed run has developed its claims"
    in_money = any(year.ultimate is not None for year in years)
    still_moving = any(year.share_developed != 1 for year in years)
    leading = "incurred" if in_money else "count"
    triangles = [
        _triangle(
            TRIANGLES[name], figures.triangles[name], _ultimates_of(name, years), folded=name != leading
        )
        for name in TRIANGLES
        if name in figures.triangles and still_moving
    ]
    return Section(
        "What will the claims cost?",
        [
            ""
            if still_moving
            else "The claims are at ultimate as they stand, so nothing is added for development.",
            [
                ultimates_chart(years, report.rough_money),
                *(movement_chart(report.result.history) if still_moving else []),
            ],
            ultimates_table(years, report.money),
            *(factors_used(figures, report.money) if still_moving else []),
            *(_methods(figures, report.money) if in_money and figures.methods else []),
            *_looking_back(figures.look_back, report.money),
            *triangles,
            *report.checks("Development checks", "development"),
        ],
    )


def ultimates_chart(years: list[AccidentYear], money: Format) -> Chart:
    in_money = any(year.ultimate is not None for year in years)
    suffix = "" if in_money else "_count"
    ranges = (column_of(years, "lower"), column_of(years, "upper")) if in_money else ((), ())
    series = [
        Series("Reported", column_of(years, f"reported{suffix}"), "bars"),
        Series("Ultimate", column_of(years, f"ultimate{suffix}"), "bars", *ranges),
    ]
    svg = chart(column_of(years, "accident_year"), series, money if in_money else f.whole)
    return Chart(
        f"{'Cost' if in_money else 'Claims'} by accident year", svg, "Black lines are 90% ranges." * in_money
    )


def movement_chart(history: list[RunInBrief]) -> list[Chart]:
    """Only complete years: one in progress grows as it earns."""
    series = []
    for year in list(history[-1].ultimates)[::-1]:
        estimates = [run.ultimates.get(year) if run.as_of >= date(year, 12, 31) else None for run in history]
        known = [estimate for estimate in estimates if estimate]
        if len(known) > 1:
            series.append(
                Series(str(year), [estimate / known[0] - 1 if estimate else None for estimate in estimates])
            )
    if not series:
        return []
    svg = chart([f.month(run.as_of) for run in history], series[:4], f.change)
    return [
        Chart(
            "How each year's ultimate has moved", svg, "Each run's estimate against the first that was made."
        )
    ]


def ultimates_table(years: list[AccidentYear], money: Format) -> Table:
    amounts = [
        Column("Paid", "paid", money),
        Column("Reported", "reported", money),
        Column("Ultimate", "ultimate", money),
        Column("90% from", "lower", money),
        Column("to", "upper", money),
    ]
    columns = [
        Column("Accident year", "accident_year"),
        Column("Claims reported", "reported_count", f.whole),
        Column("Claims at ultimate", "ultimate_count", f.whole),
        *(column for column in amounts if any(getattr(year, column.key) is not None for year in years)),
        Column("Developed", "share_developed", f.percent),
        Column("Method", "method", f.words),
    ]
    notes = [f"{y.accident_year}: {y.note}" for y in years if y.note]
    if below := [
        y.accident_year for y in years if y.paid and y.ultimate is not None and y.ultimate < y.paid - 0.5
    ]:
        notes.append(
            f"In {f.listed(below)} the ultimate is below what has been paid, so it holds only if payments are recovered."
        )
    return Table("Ultimates", columns, years, " ".join(notes))


def factors_used(figures: DevelopmentResult, money: Format) -> list[Table]:
    """How each year's reported figure becomes its ultimate, and the pattern behind that."""
    in_money = "incurred" in figures.patterns
    unit, rows = money if in_money else f.whole, []
    for year in figures.years:
        reported, ultimate = (
            (year.reported, year.ultimate) if in_money else (year.reported_count, year.ultimate_count)
        )
        if reported is not None and ultimate is not None:
            factor = 1 / year.share_developed if year.share_developed > 0 else None
            added = reported * ((factor or 1) - 1)
            rows.append(
                {"year": year.accident_year, "reported": reported, "factor": factor, "added": added}
                | {"other": ultimate - reported - added, "ultimate": ultimate}
                | {"overall": ultimate / reported if reported else None}
            )
    sums = {key: sum(row[key] or 0 for row in rows) for key in ("reported", "added", "other", "ultimate")}
    columns = [
        Column("Accident year", "year"),
        Column("Reported", "reported", unit),
        Column("Pattern's factor", "factor", f.precise),
        Column("Added by that factor", "added", unit),
        Column("Other adjustments", "other", unit),
        Column("Ultimate", "ultimate", unit),
        Column("Ultimate ÷ reported", "overall", f.precise),
    ]
    note = (
        "The amounts add across to the ultimate. A year's factor is from the pattern below, averaged over its accidents "
        "so far. The other adjustments are the blend with expected claims, the separate provision for large losses, any "
        "restatement, the floor at what has been paid, and any method or ultimate that the book's settings select."
    )
    return [
        Table("From reported to ultimate", columns, [*rows, sums | {"year": "All years"}], note),
        _patterns(figures),
    ]


def _patterns(figures: DevelopmentResult) -> Table:
    """At the ages of the leading pattern, until those that are used have reached ultimate."""
    patterns = {name: figures.patterns[name] for name in TRIANGLES if name in figures.patterns}
    rows: list[dict[str, Any]] = []
    for age in next(iter(patterns.values())).ages[1:].tolist():
        shares = {str(name): float(each.at(age)) for name, each in patterns.items()}
        rows.append({"age": age} | {name: 1 / share if share > 0 else None for name, share in shares.items()})
    while len(rows) > 1 and all(abs((rows[-2][name] or 0) - 1) < 5e-5 for name in patterns if name != "paid"):
        rows.pop()
    columns = [Column("Mean age of accidents, in months", "age", f.decimal)]
    columns += [Column(f"{f.words(name)}: factor to ultimate", name, f.precise) for name in patterns]
    note = "The tail is included. Fitted patterns of amounts are for claims up to the large-loss cap. Paid is a cross-check."
    return Table("The factors used", columns, rows, note, folded=True)


def _methods(figures: DevelopmentResult, money: Format) -> list[str | Table]:
    """The newest years, where the methods differ most, beside each one's record."""
    shown = list(enumerate(figures.years))[-YEARS_COMPARED:]
    rows = [
        {"method": METHODS[each.method] + " (selected)" * (each.method == figures.selections.method)}
        | {str(year.accident_year): each.ultimates[row] for row, year in shown}
        | {
            "bias": fmean(each.back_tests) if each.back_tests else None,
            "miss": fmean(map(abs, each.back_tests)) if each.back_tests else None,
        }
        for each in figures.methods
    ]
    columns = [
        Column("Method", "method"),
        *(Column(str(y.accident_year), str(y.accident_year), money) for _, y in shown),
    ]
    note = "The two chain ladders take the triangles as reported."
    if tests := len(figures.methods[0].back_tests):
        columns += [Column("Back-test: mean error", "bias", f.change), Column("Mean miss", "miss", f.percent)]
        note += (
            f" The back-test sets each method's estimate at 12 months against today's blend, for {tests} earlier "
            f"year{'s' * (tests > 1)}, with large losses capped."
        )
    if (large := figures.large_losses) and large.claims and not figures.selections.pattern:
        note += (
            f" Every method develops claims up to {money(large.cap)} and adds the same provision above that. "
            f"The large-claims command lists the {large.claims:,} that have passed it."
        )
    diagnostics = [
        Column("Accident year", "accident_year"),
        Column("Claims closed", "share_closed", f.percent),
        Column("Average case reserve", "average_reserve", money),
        Column("Paid to incurred", "paid_to_incurred", f.percent),
    ]
    at_age = "Each year is as it was reported at the age that the last one shown has now, with large losses capped."
    steady = not any(test.significant for test in figures.handling)
    return [
        reason_for_selection(figures),
        Table("Methods side by side", columns, rows, note),
        Table("Claims handling at equal age", diagnostics, figures.at_equal_age, at_age, folded=steady),
    ]


def _looking_back(back: LookBack | None, money: Format) -> list[Table]:
    if not back or not back.years:
        return []
    unit = money if back.measure == "incurred" else f.whole
    names = {
        "expected": "Development expected",
        "actual": "Actual",
        "previous_ultimate": "Ultimate then",
        "ultimate": "Ultimate now",
        "movement": "Movement",
    }
    columns = [
        Column("Accident year", "accident_year"),
        *(Column(header, key, unit) for key, header in names.items()),
    ]
    moved = [
        y
        for y in back.years
        if any(abs(getattr(y, key)) >= 0.5 for key in ("expected", "actual", "movement"))
    ]
    still = [year for year in back.years if year not in moved]
    others = {key: sum(getattr(year, key) for year in still) for key in names} | {
        "accident_year": "Years that stood still"
    }
    rows = [*[others] * bool(still), *moved, vars(back.total) | {"accident_year": "All years"}]
    note = f"Accidents up to {f.long_date(back.since)} only, so that like is compared with like."
    return [Table("Development since the last run", columns, rows * bool(moved), note)]


def _ultimates_of(name: Projected, years: list[AccidentYear]) -> dict[str, float | None]:
    key = {"incurred": "ultimate", "paid": "paid_ultimate", "count": "ultimate_count"}[name]
    return {str(year.accident_year): getattr(year, key) for year in years}


def _triangle(
    title: str, triangle: YearlyTriangle, ultimates: dict[str, float | None], *, folded: bool
) -> Table:
    """Link ratios stand under the age they develop from. A part year's would count accidents yet to happen."""
    ages, rows = [f"{age:.3g}" for age in triangle.ages], []
    for origin, values in zip(triangle.origins, triangle.values, strict=True):
        known = {age: value for age, value in zip(ages, values, strict=True) if value is not None}
        latest, ultimate = next(reversed(known.values()), None), ultimates.get(origin)
        used = ultimate / latest if latest and ultimate is not None else None
        rows.append({"origin": origin, **known, "used": used, "ultimate": ultimate})
    links = zip(triangle.ages, ages, triangle.factors, strict=False)
    ratios = {label: f.Factor(value) for age, label, value in links if value is not None and age >= 12}
    columns = [Column("Accident year", "origin"), *(Column(f"{age} months", age, f.cell) for age in ages)]
    columns += [Column("Latest to ultimate", "used", f.precise), Column("Ultimate", "ultimate", f.whole)]
    note = (
        "As reported, with ages counted from the start of each year. The link ratios are for comparison, and are not "
        "the factors used."
        + " There is none for the first age, because the rest of that year's accidents had yet to happen."
        * (triangle.ages[0] < 12)
        + " These ultimates are the cross-check on payments." * (title == TRIANGLES["paid"])
    )
    return Table(title, columns, [*rows, {"origin": "Link ratio to next age", **ratios}], note, folded)
