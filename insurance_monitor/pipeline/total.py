"""Adds up the perils of a run. Every peril's finished `Run` is at hand here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace

from insurance_monitor.checks.premium.loss_ratios import over
from insurance_monitor.checks.premium.results import PremiumResult, Written, YearLossRatio
from insurance_monitor.development.results import AccidentYear
from insurance_monitor.documents import digest, to_json
from insurance_monitor.forecasting.total import forecast
from insurance_monitor.pipeline.conclusion import DIGEST_DIGITS
from insurance_monitor.pipeline.outlook import to_renew
from insurance_monitor.pipeline.perils import PerilsRun
from insurance_monitor.pipeline.run import Run
from insurance_monitor.results.outputs import RunResult
from insurance_monitor.results.perils import PerilShare, PerilsResult, Total, TotalYear


def result_of_perils(run: PerilsRun, results: Sequence[RunResult]) -> PerilsResult:
    """``results`` are the perils' own, in order."""
    total = total_of(run.perils)
    own = {peril: each.result_digest for peril, each in zip(run.perils, results, strict=True)}
    return PerilsResult(
        run.store.book,
        run.as_of,
        "blocked" if any(each.status == "blocked" for each in results) else "completed",
        digest({"perils": own, "total": to_json(total, DIGEST_DIGITS)}),
        total,
    )


def total_of(perils: Mapping[str, Run]) -> Total:
    developed = {peril: own for peril, run in perils.items() if (own := _years_with_amounts(run))}
    years = _total_years(list(developed.values()))
    premiums = [each for peril in developed if (each := perils[peril].figures.premium)]
    has_premium = bool(premiums) and len(premiums) == len(developed)
    renewed = {peril: to_renew(perils[peril].figures) for peril in developed if perils[peril].figures.outlook}
    return Total(
        [peril for peril in perils if peril not in developed],
        years,
        [_loss_ratio(year, premiums) for year in years] if has_premium else [],
        _written([each.written for each in premiums]) if has_premium else None,
        _shares({peril: perils[peril] for peril in developed}),
        forecast(renewed) if renewed and len(renewed) == len(developed) else None,
    )


def _years_with_amounts(run: Run) -> list[AccidentYear]:
    years = run.figures.development.years if run.figures.development and not run.blocked else []
    return years if any(year.ultimate is not None for year in years) else []


def _shares(perils: Mapping[str, Run]) -> list[PerilShare]:
    """A peril with too little data for an indication counts as unchanged."""
    costs, changes = {}, {}
    for peril, run in perils.items():
        found = run.figures.indication
        if not found or found.measure != "cost" or not run.figures.drift.annual_cost:
            return []
        costs[peril], changes[peril] = run.figures.drift.annual_cost, found.change
    weights = {peril: cost / sum(costs.values()) for peril, cost in costs.items()}
    shares = [
        PerilShare(peril, weight, changes[peril], weight * (changes[peril] or 0))
        for peril, weight in weights.items()
    ]
    return shares if any(each.change is not None for each in shares) else []


def _sum(values: Iterable[float | None]) -> float | None:
    """Unknown if any part is."""
    parts = list(values)
    return None if None in parts else sum(filter(None, parts), 0.0)


def _total_years(perils: Sequence[Sequence[AccidentYear]]) -> list[TotalYear]:
    """Up to the last year that every peril reaches. One that began later adds nothing before then."""
    if not perils:
        return []
    first, last = (min(years[end].accident_year for years in perils) for end in (0, -1))
    totals = []
    for year in range(first, last + 1):
        own = [each for years in perils for each in years if each.accident_year == year]
        sums = {
            field.name: _sum(getattr(each, field.name) for each in own) for field in fields(TotalYear)[1:]
        }
        totals.append(TotalYear(year, **sums))  # type: ignore[arg-type]
    return totals


def _loss_ratio(year: TotalYear, perils: Sequence[PremiumResult]) -> YearLossRatio:
    own = [each for peril in perils for each in peril.years if each.accident_year == year.accident_year]
    premium = sum(each.premium for each in own)
    priced = _sum(each.priced and each.priced * each.premium for each in own if each.premium)
    costs = year.ultimate, year.lower, year.upper, priced
    return YearLossRatio(year.accident_year, premium, *(over(cost, premium) for cost in costs))


def _written(perils: Sequence[Written | None]) -> Written | None:
    """Only if every peril has written business in the same period. One with no indication counts as priced."""
    own = [each for each in perils if each]
    if len(own) < len(perils) or len({each.first for each in own}) > 1:
        return None
    if any(each.expected_cost is not None for each in own):
        own = [_as_priced(each) if each.expected_cost is None else each for each in own]
    sums = {field.name: _sum(getattr(each, field.name) for each in own) for field in fields(Written)[1:]}
    return Written(own[0].first, **sums)  # type: ignore[arg-type]


def _as_priced(written: Written) -> Written:
    cost = written.priced_cost
    return replace(written, expected_cost=cost, lower=cost, upper=cost, future_cost=cost)
