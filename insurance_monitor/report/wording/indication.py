"""The indication and the events, as sentences that every page and message quotes."""

from insurance_monitor.checks.events.results import Event
from insurance_monitor.indication.results import Factor, Indication
from insurance_monitor.report import formats as f
from insurance_monitor.terms import ANNUAL

HEADLINES = {
    "keep": "Keep the model.",
    "watch": "Keep prices, and watch.",
    "rebase": "Rebase the model.",
    "refit": "Refit the model.",
}
REASONS = {
    "in_line": "Claims are in line with it.",
    "too_little_data": "There is too little data to say whether the model is right.",
    "unsure": "Claims may be moving away from the model, but the evidence is not yet strong enough to act on.",
    "unconfirmed": "Claims are far from the model. Check the data, and confirm that the change will last.",
    "ranking": "It no longer ranks risks as it should, which no rebase can mend.",
    "segments": "It is wrong in more ways than a short table of relativities can mend.",
}


def advice(indication: Indication, currency: str) -> str:
    """The answer, its figure and how that has moved."""
    return " ".join(
        filter(None, [HEADLINES[indication.action], explanation(indication, currency), movement(indication)])
    )


def explanation(indication: Indication, currency: str) -> str:
    reason = REASONS.get(indication.reason, "")
    if indication.change is None:
        return reason
    ends = f"90% range {percent(indication.lower)} to {percent(indication.upper)}"
    term = f"{indication.term_months}-month " * (indication.term_months != ANNUAL)
    written = (
        f"{term}policies written from {f.month(indication.written_from)} to {f.month(indication.written_to)}"
    )
    figure = (
        f"indicated change in {indication.measure} for {written} is {percent(indication.change)} ({ends})"
    )
    if not indication.factors:
        unconfirmed = "Until then, the" if indication.reason == "unconfirmed" else "The"
        return f"{reason} {unconfirmed} {figure}, and no change of level is advised."
    cost = f", or about {rough(indication.annual_cost, currency)} a year" * bool(indication.annual_cost)
    until = "Until the refit, multiply" if indication.action == "refit" else "Multiply"
    return f"{reason} The {figure}{cost}. {until} {f.listed(map(_factor, indication.factors))}.".strip()


def movement(indication: Indication) -> str:
    if not (before := indication.previous) or before.change is None or indication.change is None:
        return ""
    then = f"{percent(before.change)}" + f", and the advice was to {before.action}" * (
        before.action != indication.action
    )
    since = " The model has changed since." * before.model_changed
    return f"On {f.long_date(before.as_of)} the indication was {then}.{since}"


def event_name(event: Event) -> str:
    kind = (
        "A spike in claims" if event.origin == "spike" else "A surge" if event.excess_claims > 0 else "A lull"
    )
    return event.name or kind


def percent(change: float | None) -> str:
    return f.signed(change or 0, ".1%")


def rough(amount: float | None, currency: str) -> str:
    """To two figures, since it is an estimate."""
    return f.money(currency, short=True)(float(f"{abs(amount or 0):.2g}"))


def _factor(factor: Factor) -> str:
    return f"{factor.measure} for {factor.segment or 'all policies'} by {factor.relativity:.3f}"
