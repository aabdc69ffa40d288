"""Verdicts on premium, in words."""

from collections.abc import Sequence

from insurance_monitor.checks.premium.results import Slip
from insurance_monitor.documents import to_json
from insurance_monitor.findings import Finding
from insurance_monitor.report import formats as f

NOT_ADVICE = "Unlike the advice, this counts every movement, however small or unsure."


def slip_findings(slips: Sequence[Slip], currency: str) -> list[Finding]:
    return [
        Finding(
            "premium",
            "slip",
            each.status,
            _message(each, currency),
            each.segment,
            _action(each),
            to_json(each),
        )
        for each in slips
    ]


def _message(slip: Slip, currency: str) -> str:
    where = f" for {slip.segment}" if slip.segment else ""
    if slip.change is None or not (slip.recent_from and slip.reference_from and slip.reference_to):
        if slip.status == "pass":
            return f"The segment {slip.segment} is no longer drawn, so its premiums are judged with others."
        return f"Too little business{where} has been written, lately or before, to say whether premiums are slipping."
    moved = (
        f"For the same expected cost, premiums{where} written since {f.month(slip.recent_from)} are {abs(slip.change):.1%} "
        f"{'lower' if slip.change < 0 else 'higher'} than in {f.month(slip.reference_from)} to "
        f"{f.month(slip.reference_to)}{', beyond any move in the whole book' * bool(slip.segment)}. The loss ratio "
        f"priced for went from {f.percent(slip.before)} to {f.percent(slip.now)}."
    )
    if slip.status == "too_little_data":
        return f"{moved} The history is too short to say whether that is usual."
    if slip.status == "pass":
        return moved
    worth = f.money(currency, short=True)(slip.annual_premium)
    return f"{moved} That is {worth} of premium a year. It comes from what was charged, and not from claims."


def _action(slip: Slip) -> str:
    if slip.status == "fail" and slip.change:
        return (
            "Review discounts, and whether rates have followed the model. A rise of "
            f"{1 / (1 + slip.change) - 1:.0%} in premiums{f' for {slip.segment}' * bool(slip.segment)} would "
            "restore the earlier margin. The model needs no change for this"
        )
    return "Watch the discounts given on new business" * (slip.status == "warn")
