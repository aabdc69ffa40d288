"""What a reviewer should know about a book's development. Nothing here fails a run."""

from collections.abc import Iterator
from functools import partial
from math import expm1

from insurance_monitor.config.development import Method
from insurance_monitor.development import BookDevelopment
from insurance_monitor.development.assumptions import AssumptionTest, check_assumptions
from insurance_monitor.development.book import GIVEN, MATERIAL
from insurance_monitor.development.changes import HandlingTest
from insurance_monitor.development.methods import OWN_CLAIMS_ONLY
from insurance_monitor.development.projection import FEWEST_CLAIMS
from insurance_monitor.development.results import DevelopmentResult
from insurance_monitor.development.targets import TargetBasis
from insurance_monitor.findings import Finding
from insurance_monitor.report.formats import listed

SUPPLY_PATTERN = "Give the reserving team's pattern as [development] pattern."
ASSUMPTIONS = {
    ("calendar_effect", "too_little_data"): "The triangle is too small to test for calendar-year effects.",
    ("calendar_effect", "pass"): "No calendar period stands out in the link ratios.",
    (
        "calendar_effect",
        "warn",
    ): "Link ratios are high or low together in some calendar periods, as after a change "
    "in case reserving, claims handling or inflation. The factors may mislead.",
    (
        "factor_correlation",
        "too_little_data",
    ): "The triangle is too small to test whether link ratios are correlated.",
    ("factor_correlation", "pass"): "Successive link ratios show no clear correlation.",
    (
        "factor_correlation",
        "warn",
    ): "Successive link ratios are correlated ({:+.2f}), which the chain ladder and its "
    "standard errors assume they are not.",
}
REMEDIES = {
    "calendar_effect": "Ask the claims team what changed, then exclude those diagonals or set a window.",
    "factor_correlation": "Compare the ultimates with the reserving team's.",
}
STEP_DOWNS = {
    "young donors": "No earlier year is near ultimate, so claims in {} follow donors still developing.",
    "scaled": "Too few earlier claims have a valuation at the same age, so open claims in {} are scaled by one "
    "factor. Their spread is likely to be understated.",
}
METHODS: dict[Method, str] = {
    "auto": "Restated blend",
    "incurred_chain_ladder": "Incurred chain ladder",
    "paid_chain_ladder": "Paid chain ladder",
    "bornhuetter_ferguson": "Bornhuetter-Ferguson",
    "counts_times_severity": "Counts × severity",
}
# What each change moves, and the methods that it leaves wrong.
CHANGES = {
    "reporting": ("the time to report a claim", "both chain ladders"),
    "reserving": ("the level of case reserves", "the incurred chain ladder"),
    "settlement": ("the rate at which open claims close", "both chain ladders"),
}
finding = partial(Finding, "development")


def handling_change(test: HandlingTest, *, restated: bool) -> str:
    (subject, spoilt), change = CHANGES[test.check], expm1(test.size)
    moved = f"{'risen' if change > 0 else 'fallen'} {abs(change):.0%}{' gradually' * test.gradual}"
    cause = ", because settlements have moved and estimates have not" * test.follows_severity
    done = "The triangles are restated for it." if restated else "The triangles are taken as reported."
    return f"Since {test.since:%B %Y}, {subject} has {moved}{cause}, which misleads {spoilt}. {done}"


def reason_for_selection(result: DevelopmentResult) -> str:
    chosen, changes = result.selections, [test for test in result.handling if test.significant]
    restated = chosen.restate and not chosen.pattern and chosen.method not in OWN_CLAIMS_ONLY
    sentences = [handling_change(test, restated=restated) for test in changes]
    if result.handling and not changes:
        sentences.append(
            f"No change was found in {listed(CHANGES[test.check][0] for test in result.handling)}."
        )
    if chosen.method != "auto":
        sentences.append(f"The book's settings select this method: {METHODS[chosen.method]}.")
    elif chosen.pattern:
        sentences.append("The reserving team's pattern is applied to reported amounts.")
    else:
        sentences.append(
            "The blend is selected, because it weighs each year's own incurred claims against its number of claims "
            "times other years' severity, by how reliable each is."
        )
    if given := [year.accident_year for year in result.years if year.method == GIVEN]:
        sentences.append(f"The reserving team's ultimates are used for {listed(given)}.")
    return " ".join(sentences)


def _override_findings(book: BookDevelopment) -> Iterator[Finding]:
    settings = book.settings
    if settings.method != book.method:
        message = f"The book lacks the history for the method {settings.method}, so it is not used."
        yield finding("method", "warn", message, None, "Remove [development] method, or load that history.")
    if unused := sorted(set(settings.ultimates) - set(book.given)):
        message = f"The ultimates given for {listed(unused)} are not used: they need a whole year of developed amounts."
        yield finding("given_ultimates", "warn", message)
    for year in book.given:
        row = year - book.first_year
        ours = (book.methods and book.methods[0].ultimates[row]) or float(book.leading.reported[row])
        gap, noise = settings.ultimates[year] - ours, 3 * book.leading.own_errors[row]
        if ours > 0 and abs(gap) > max(noise, MATERIAL * ours):
            side = "above" if gap > 0 else "below"
            message = f"The ultimate given for {year} is {abs(gap) / ours:.0%} {side} the run's own."
            action = "Check that it is current, and covers the same claims in the same units."
            yield finding("given_ultimates", "warn", message, None, action, {"gap": gap / ours})


def assumption_finding(test: AssumptionTest) -> Finding:
    message, action = ASSUMPTIONS[test.check, test.status], REMEDIES[test.check] * (test.status == "warn")
    figures = {"statistic": test.statistic, "expected": test.expected, "variance": test.variance}
    return finding(test.check, test.status, message.format(test.statistic), None, action, figures)


def development_findings(book: BookDevelopment) -> Iterator[Finding]:
    settings, incurred, leading = book.settings, book.yearly.get("incurred"), book.leading
    named = {*settings.exclude_diagonals, *(link.accident_year for link in settings.exclude_links)}
    if missing := sorted(year for year in named if year < book.years[0]):
        yield finding(
            "exclusions",
            "warn",
            f"Excluding {listed(missing)} has no effect: the book starts in {book.years[0]}.",
        )
    yield from _override_findings(book)
    if not book.reporting_is_known:
        message = "The history is too short to show how late claims are reported, so none are allowed for."
        yield finding("reporting_pattern", "too_little_data", message)
    if incurred and not book.amounts and incurred.triangle.latest.sum() < 0:
        message = "Incurred amounts add up to less than zero, so they are not developed or calibrated."
        yield finding(
            "amount_sign",
            "warn",
            message,
            None,
            "If the extract shows claims as credits, reverse their sign.",
        )
    elif incurred and not book.amounts:
        message = (
            "There is too little valuation history to show how amounts develop, so they have no ultimate "
            "and only claim counts are calibrated."
        )
        action = (
            f"{SUPPLY_PATTERN} Or load earlier valuations, or let monthly runs build them up. "
            "If the amounts are already at ultimate, set [claims] final = true."
        )
        yield finding("amount_pattern", "too_little_data", message, None, action)
    if (leading.pattern.shares == 1).all():
        return
    if book.amounts and settings.pattern:
        if gap := book.supplied_gap():
            side = "above" if gap.share > 0 else "below"
            message = f"The supplied pattern puts {gap.year} {abs(gap.share):.0%} {side} the book's own chain ladder."
            action = "Ask the reserving team whether the pattern is current." * gap.material
            yield finding(
                "supplied_pattern",
                "warn" if gap.material else "pass",
                message,
                None,
                action,
                {"gap": gap.share},
            )
        return
    ladder = book.yearly["incurred" if book.amounts else "count"]
    if not (book.handling.changes and settings.restate):  # these would only find what has been corrected
        yield from map(assumption_finding, check_assumptions(ladder.triangle, ladder.factors.used))
    if (claims := book.counts.reported.sum()) < FEWEST_CLAIMS:
        message = f"The development pattern rests on {claims:.0f} claims, so it is rough."
        yield finding("volume", "too_little_data", message, None, SUPPLY_PATTERN)
    if book.tail_is_unconfirmed:
        message = (
            f"The oldest accidents are still developing. They suggest a tail factor of {leading.pattern.tail:.2f}, "
            "which no data yet confirms, so every ultimate could be well out."
        )
        action = f"{SUPPLY_PATTERN} Or set [development] tail."
        yield finding("tail", "warn", message, None, action, {"tail": leading.pattern.tail})


def target_findings(basis: TargetBasis) -> list[Finding]:
    warnings = []
    if basis.asked != basis.method:
        warnings.append(("No mature accident year can be used, so claims are completed instead.", ""))
    if basis.method == "factor" and basis.open_years:
        message = (
            f"Amounts in {listed(basis.open_years)} are scaled by one factor and no unreported claim is added. "
            "The total is right, but claims are too few and too large."
        )
        warnings.append((message, "Remove [development] targets to complete the claims instead."))
    for step_down, text in STEP_DOWNS.items():
        if years := [year for year, rests_on in basis.open_years.items() if rests_on == step_down]:
            warnings.append((text.format(listed(years)), "Load earlier valuations, if there are any."))
    state = "completed to ultimate" if basis.open_years else "at or near ultimate"
    passed = finding("targets", "pass", f"Claims in {listed(basis.years)} are {state}.")
    return [finding("targets", "warn", message, None, action) for message, action in warnings] or [passed]
