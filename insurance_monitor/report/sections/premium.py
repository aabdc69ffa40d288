"""Loss ratios against those priced for, and what premiums have done. A total is shown as one peril is."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

from insurance_monitor.checks.premium.results import PremiumResult, Written, YearLossRatio
from insurance_monitor.periods import prior_accident_year
from insurance_monitor.report import formats as f
from insurance_monitor.report.charts import Series, chart
from insurance_monitor.report.context import Context, column_of
from insurance_monitor.report.formats import Format
from insurance_monitor.report.pages import Chart, Column, Section, Table, Tile
from insurance_monitor.report.wording.premium import NOT_ADVICE

PERIODS_SHOWN, SEGMENTS_SHOWN = 36, 8  # size caps
TITLE = "Does the premium cover the claims?"
BY_YEAR, NEWEST = "Loss ratios", "The newest business"
RATIOS = [
    Column("Loss ratio at ultimate", "loss_ratio", f.percent),
    Column("Range from", "lower", f.percent),
    Column("to", "upper", f.percent),
    Column("Priced for", "priced", f.percent),
]


def premium(report: Context) -> list[Section]:
    if not (figures := report.figures.premium):
        return []
    blocks = [
        [*years_chart(figures.years), *priced_chart(figures)],
        years_table(figures.years, report.money),
        *written_table(figures.written, report.money),
        *_segments(figures, report.money),
        *report.checks("Premium checks", "premium"),
    ]
    return [Section(TITLE, blocks)]  # type: ignore[arg-type]


def leading_year(years: Sequence[int], as_of: date) -> tuple[int, str]:
    """The accident year for a first screen, and its name: the one in progress, once it is half over."""
    prior = prior_accident_year(as_of)
    if as_of.year in years and as_of.year > prior and as_of >= date(as_of.year, 6, 30):
        return as_of.year, f"{as_of.year} so far"
    return prior, str(prior)


def premium_tiles(years: Sequence[YearLossRatio], written: Written | None, as_of: date) -> Iterator[Tile]:
    shown, label = leading_year([each.accident_year for each in years], as_of)
    for year in (each for each in years if each.accident_year == shown):
        if year.loss_ratio is not None:
            spread = f"90% range {f.percent(year.lower)} to {f.percent(year.upper)}. " * (
                year.lower != year.upper
            )
            detail = (
                f"{spread}Accident year at ultimate, on earned premium. Priced for {f.percent(year.priced)}."
            )
            yield Tile(f"Loss ratio, {label}", f.percent(year.loss_ratio), detail, BY_YEAR)
    if written and written.expected_cost is not None:
        ratio, lower, upper, priced = (
            f.percent(written.ratio(cost))
            for cost in (written.expected_cost, written.lower, written.upper, written.priced_cost)
        )
        yield Tile(
            f"Loss ratio, written from {f.month(written.first)}",
            ratio,
            f"90% range {lower} to {upper}. Expected at ultimate, on written premium. Priced for {priced}.",
            NEWEST,
        )
    if written and written.rate_change is not None:
        target, (low, high) = (
            f.percent(written.ratio(written.allowed_cost)),
            map(f.change, written.rate_range),
        )
        yield Tile(
            "Rates, to meet the target",
            f.change(written.rate_change),
            f"90% range {low} to {high}. Next twelve months' policies, for a loss ratio of {target}. {NOT_ADVICE}",
            NEWEST,
        )


def years_chart(years: Sequence[YearLossRatio]) -> list[Chart]:
    if all(year.loss_ratio is None for year in years):
        return []
    series = [
        Series(
            "At ultimate",
            column_of(years, "loss_ratio"),
            "line",
            column_of(years, "lower"),
            column_of(years, "upper"),
        ),
        Series("Priced for", column_of(years, "priced")),
    ]
    return [Chart("Loss ratio by accident year", chart(column_of(years, "accident_year"), series, f.percent))]


def years_table(years: Sequence[YearLossRatio], money: Format) -> Table:
    note = (
        "Ranges are 90%, and are for what the claims will finally cost. “Priced for” is the cost that the model "
        "expected when each cover was sold, with no allowance for the season in a part year."
    )
    columns = [Column("Accident year", "accident_year"), Column("Earned premium", "premium", money), *RATIOS]
    return Table(BY_YEAR, columns, years, note)


def written_table(written: Written | None, money: Format) -> list[Table]:
    if not written:
        return []
    costs = {
        "Priced for": written.priced_cost,
        "Expected": written.expected_cost,
        "Range from": written.lower,
        "to": written.upper,
        "If written in the year ahead": written.future_cost,
        "Target": written.allowed_cost,
    }
    row = {name: written.ratio(cost) for name, cost in costs.items() if cost is not None}
    columns = [Column("Written since", "first", f.long_date), Column("Premium", "premium", money)]
    columns += [Column(name, name, f.percent) for name in row]
    columns += [Column("Change in rates to meet it", "change", f.change)] * (written.rate_change is not None)
    note = (
        "“Expected” is today's model at the best estimate of its level, whether or not a change is advised. Its "
        "90% range is for that level, and leaves out the luck of these few policies."
    )
    rows = [row | {"first": written.first, "premium": written.premium, "change": written.rate_change}]
    return [Table(NEWEST, columns, rows, note * ("Expected" in row))]


def priced_chart(figures: PremiumResult, onset: date | None = None) -> list[Chart]:
    periods = sorted(figures.priced_by_period)[-PERIODS_SHOWN:]
    if len(periods) < 2:
        return []
    labels = [day.year if all(each.month == 1 for each in periods) else f.month(day) for day in periods]
    series = [Series("Expected cost ÷ premium", [figures.priced_by_period[day] for day in periods])]
    caption = (
        "Covers that run a full term. A rise means less premium for the same risk, whatever the claims do."
    )
    marks = {bisect_right(periods, onset) - 1: "Recent business"} if onset and onset >= periods[0] else {}
    svg = chart(labels, series, f.percent, marks=marks)
    return [Chart("Loss ratio priced for, by when written", svg, caption)]


def _segments(figures: PremiumResult, money: Format) -> list[Table]:
    if not figures.segments_from:
        return []
    rows: list[dict[str, Any]] = [
        vars(row) | {"feature": name} for name, segments in figures.segments.items() for row in segments
    ]
    columns = [
        Column("Feature", "feature"),
        Column("Band", "label"),
        Column("Earned premium", "premium", money),
        *RATIOS,
    ]
    note = (
        f"Accidents since {f.long_date(figures.segments_from)}, in order of the low end of the range. These ranges "
        "allow for chance too. Large claims count in full, so a segment's A/E, which caps them, is the steadier guide."
    )
    highest = sorted(rows, key=lambda row: -(row["lower"] or 0))[:SEGMENTS_SHOWN]
    return [
        Table("Highest loss ratios by segment", columns, highest, note),
        Table("Every segment's loss ratio", columns, rows, folded=True),
    ]
