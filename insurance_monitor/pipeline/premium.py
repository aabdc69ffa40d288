"""A run's loss ratios, and its check that premiums keep pace with the model's cost."""

from dataclasses import replace
from datetime import date

from insurance_monitor.arrays import Floats, Ints, day_number, days
from insurance_monitor.checks.premium.loss_ratios import by_segment, by_year, recent_years
from insurance_monitor.checks.premium.results import PremiumResult, Slip, Written
from insurance_monitor.checks.premium.slippage import Sales, find_slips
from insurance_monitor.documents import from_json
from insurance_monitor.experience import days_covered
from insurance_monitor.findings import Finding
from insurance_monitor.indication.answer import best_estimate
from insurance_monitor.intake.premium import whole_exposure
from insurance_monitor.pipeline.run import Run
from insurance_monitor.report.wording.premium import slip_findings
from insurance_monitor.terms import years_ahead


def review_premium(run: Run) -> list[Finding]:
    if "premium" not in run.whole.covers or not run.figures.development:
        return []
    table, years, sold = run.whole_table, run.figures.development.years, run.history.as_sold()
    if "cost" not in sold:
        run.figures.premium = PremiumResult(by_year(table, years, None))
        return []
    policies, at_sale, recent = run.snapshot.policies, sold["cost"].to_numpy(), recent_years(years, run.as_of)
    terms, exposure = (
        policies.select(each).to_series().to_numpy() for each in (days_covered(), whole_exposure(policies))
    )
    sales = Sales(table.calendar, terms, policies["premium"].to_numpy(), at_sale * exposure)
    alerts = [from_json(Slip, each.figures) for each in run.prior.open_alerts if each.kind == "premium"]
    # Against premium times a target, premium cannot slip: a discount shows as claims above the target.
    has_model = not run.settings.model.is_target
    run.figures.premium = PremiumResult(
        by_year(table, years, at_sale),
        date(recent[0].accident_year, 1, 1),
        by_segment(table, recent, at_sale, run.segments),
        _written(run, sales, at_sale, exposure, terms),
        sales.priced_by_period() if has_model else {},
        find_slips(sales, run.segments, run.settings.drift, alerts) if has_model else [],
    )
    return slip_findings(run.figures.premium.slips, run.settings.currency)


def _written(run: Run, sales: Sales, at_sale: Floats, exposure: Floats, terms: Ints) -> Written | None:
    """The business of the last period in which there was any, unless the book has since closed."""
    covers = sales.period == sales.size - 1
    premium, target = float(sales.all_premium[covers].sum()), run.settings.target_loss_ratio
    if premium <= 0 or not sales.is_current:
        return None
    cost, found = (run.whole_table.rate("cost") * exposure)[covers], run.figures.indication
    priced = float((at_sale * exposure)[covers].sum())
    written = Written(sales.start(sales.size - 1), premium, priced, allowed_cost=target and target * premium)
    if not found or found.measure != "cost" or found.lower is None or found.upper is None:
        return written
    # The indication is for the accidents of next year's policies, and these covers' come sooner.
    middle = (days(run.whole.covers["start_date"]) + terms / 2)[covers]
    years = (middle - day_number(found.written_to)) / 365.25 + (1 - years_ahead(found.term_months))
    trended, level = float(cost @ (1 + found.trend) ** years), best_estimate(run.figures.drift)
    return replace(
        written,
        expected_cost=trended * level,
        lower=trended * min(1 + found.lower, level),
        upper=trended * max(1 + found.upper, level),
        future_cost=float(cost.sum()) * level,
    )
