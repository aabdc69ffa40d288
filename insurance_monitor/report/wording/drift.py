"""Drift verdicts as sentences for a pricing committee."""

from dataclasses import dataclass
from datetime import date

from insurance_monitor.checks.drift.results import DriftFigures, DriftResult, DriftVerdict
from insurance_monitor.documents import to_json
from insurance_monitor.findings import Finding
from insurance_monitor.metrics import Estimate
from insurance_monitor.report.formats import listed, signed
from insurance_monitor.report.wording.indication import rough

SUBJECTS = {
    "frequency": "Claim frequency",
    "severity": "Cost per claim",
    "cost": "Claims cost",
    "ranking": "The Gini",
}
HANDLING = {
    "reporting": ("The time to report a claim", "the speed of reporting"),
    "reserving": ("The level of case reserves", "case reserves against settlements"),
    "settlement": ("The rate at which open claims close", "the speed of settlement"),
}
# These take the place of a verdict's figures.
INSTEAD = {
    "no_whole_period": "The book has not yet earned a whole period of exposure.",
    "data_gone": "The book no longer has the data for this check.",
    "no_exposure": "{subject} has no exposure left to judge on its own.",
    "explained_by_reporting": "The change in claims handling explains the {kind} alert.",
    "replaced": "The {related} checks take the place of this alert.",
    "all_missing": "{segment} is missing on every policy written in the last year.",
    "new_levels": "{segment} has levels new to the model on {now:.2%} of the last year's policies.",
}
# These follow them.
AFTER = {
    "covered": "The {related} alert covers it.",
    "sudden": "So large and sudden a change is often a fault in the data or a passing event.",
    "far_off": "So wide a gap is more often a fault in the extract than in the model.",
    "one_of_many": "More segments are wrong than a rebase should mend.",
    "without_segments": "This leaves out the segments reported on their own.",
    "may_be_unreported": "It may yet prove to be claims that are yet to be reported, since the data has no report dates.",
    "may_be_event_load": "That may be the model's load for events. Set event_load under [drift] to judge it.",
    "may_be_reporting": "It may yet prove to be a change in how fast claims are reported.",
    "may_be_reserving": "It may yet prove to be a change in case reserving.",
    "may_be_settlement": "It may yet prove to be a change in how fast claims are settled.",
}
MIX = {
    ("book", "pass"): "The mix of new business has not moved materially.",
    ("book", "too_little_data"): "There is too little history to judge the mix.",
    ("feature", "pass"): "The mix of {} needs no alert of its own.",
}


def drift_findings(result: DriftResult, currency: str) -> list[Finding]:
    writer = _Writer(currency, "%Y" if result.months_per_period == 12 else "%B %Y")
    return [
        Finding(
            each.kind,
            each.check,
            each.status,
            writer.message(each),
            each.segment,
            _action(each),
            {name: value for name, value in to_json(each.figures).items() if value is not None},
            each.advice,
        )
        for each in result.verdicts
    ]


@dataclass(frozen=True)
class _Writer:
    currency: str
    period: str

    def message(self, verdict: DriftVerdict) -> str:
        subject = SUBJECTS.get(verdict.kind, "") + (f" for {verdict.segment}" if verdict.segment else "")
        names = vars(verdict) | {
            "subject": subject,
            "related": " and ".join(verdict.related),
            "now": verdict.figures.now,
        }
        if verdict.remarks and verdict.remarks[0] in INSTEAD:
            return INSTEAD[verdict.remarks[0]].format(**names)
        if verdict.kind in ("development", "mix"):
            return self._handling(verdict) if verdict.kind == "development" else self._mix(verdict)
        return " ".join(
            [self._level(verdict, subject), *(AFTER[each].format(**names) for each in verdict.remarks)]
        )

    def _level(self, verdict: DriftVerdict, subject: str) -> str:
        figures, level, ranking = verdict.figures, verdict.figures.level, verdict.kind == "ranking"
        if level is None:
            return f"{subject} cannot be judged: the claims since training are too few or too variable."
        size = f"{abs(level.value):.0%} {_side(level)}" if abs(level.value) > 0.005 else "in line with"
        norm = "the model's own predictions imply" if ranking else "the model expects"
        gap = f"{size} what {norm} {_range(level)} on accidents {self._since(figures.level_from)}"
        if verdict.status == "pass":
            if ranking and level.value > -0.005:
                return "The model ranks risks at least as well as its own predictions imply."
            return (
                f"{subject} {'is' if size == 'in line with' else 'gives no clear cause to act: it is'} {gap}."
            )
        message = f"{subject} is {gap}."
        if figures.step:
            moved = f"{'rose' if figures.step > 0 else 'fell'} in about {figures.since:{self.period}}"
            message = f"{subject} {moved}, and is {gap}."
        if figures.trend:
            message += f" It is {'rising' if figures.trend > 0 else 'falling'} by about {abs(figures.trend):.0%} a year."
        if ranking:
            shift = (
                f" The model overcharges some risks by about {self._money(figures)} a year in all, and undercharges "
                "others by as much."
            )
            return message + shift * bool(figures.annual_cost)
        if not verdict.advice or verdict.advice.change is None:
            return message
        against = " against the rest of the book" * bool(verdict.segment)
        cost = f", or about {self._money(figures)} a year" * bool(figures.annual_cost)
        change = f"{signed(figures.change or 0, '.1%')}{against} {_range(figures)}"
        return f"{message} For the next twelve months' policies that indicates a change in {verdict.kind} of {change}{cost}."

    def _handling(self, verdict: DriftVerdict) -> str:
        (subject, topic), figures = HANDLING[verdict.check], verdict.figures
        if figures.change is None:
            lead = "no recent, material change in" if verdict.status == "pass" else "too little data to judge"
            return f"There is {lead} {topic}."
        cost = f" Taken at face value, it would misstate a year's claims by about {self._money(figures)}."
        return f"{subject} {self._moved(figures)}. This is claims handling, not risk." + cost * bool(
            figures.annual_cost
        )

    def _mix(self, verdict: DriftVerdict) -> str:
        figures = verdict.figures
        if verdict.status != "fail":
            return MIX.get((verdict.check, verdict.status), "The mix of {} has not clearly settled.").format(
                verdict.segment
            )
        lower, upper = (signed(100 * (each or 0), ".1f") for each in (figures.lower, figures.upper))
        message = (
            f"New business with {verdict.segment} {figures.named} has gone from {figures.before:.1%} to {figures.now:.1%} "
            f"{self._since(figures.since)} (90% range {lower} to {upper} points)."
        )
        if figures.annual_cost:
            side = "more" if figures.annual_cost > 0 else "less"
            message += (
                f" For this the model already expects about {self._money(figures)} a year {side} in claims."
            )
        elif figures.annual_cost is not None:
            message += " This hardly changes the claims that the model expects."
        return message + f" Also moved: {listed(verdict.related[:5])}." * bool(verdict.related)

    def _moved(self, figures: DriftFigures) -> str:
        change = figures.change or 0
        return f"has {'risen' if change > 0 else 'fallen'} {abs(change):.0%} {_range(figures)} {self._since(figures.since)}"

    def _since(self, day: date | None) -> str:
        return f"since {day:{self.period}}"

    def _money(self, figures: DriftFigures) -> str:
        return rough(figures.annual_cost, self.currency)


def _action(verdict: DriftVerdict) -> str:
    advice = verdict.advice
    match advice and advice.action, verdict.kind:
        case "check_data", "development":
            return "check the data: ask the claims team what changed, and review the development factors. Keep prices."
        case "check_data", "mix":
            return "check the data"
        case "check_data", _:
            since = verdict.figures.since
            return (
                "check the data, and confirm that it will last. Until then, keep prices. If it will last, set "
                f"confirmed_through = {since} under [drift]. If it will pass, list it under [[events]]"
            )
        case "watch", _:
            return "watch" + "; refit if the new mix is here to stay" * (verdict.kind == "mix")
    if advice is None or advice.change is None:
        return "refit the model" if advice else ""
    rebase = f"by {signed(advice.change, '.1%')}"
    rebase = f"rebase {verdict.segment} {rebase}" if verdict.segment else f"rebase {rebase}"
    return f"refit the model; until then, {rebase}" if advice.action == "refit" else rebase


def _side(level: Estimate) -> str:
    return "above" if level.value > 0 else "below"


def _range(estimate: Estimate | DriftFigures) -> str:
    return f"(90% range {signed(estimate.lower or 0)} to {signed(estimate.upper or 0)})"
