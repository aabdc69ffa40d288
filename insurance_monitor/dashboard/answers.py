"""A recorded run's indication in brief, in the report's own words."""

from dataclasses import dataclass, field

from insurance_monitor.report.context import Context, context_of, total_context_of
from insurance_monitor.report.formats import long_date
from insurance_monitor.report.wording import indication as wording
from insurance_monitor.results.reading import read_perils
from insurance_monitor.store.objects import Objects
from insurance_monitor.store.records import Row

ANSWERS_KEPT = 2_000  # size cap


@dataclass(frozen=True)
class Advice:
    """For one model. ``action`` is None if its run gave no indication."""

    peril: str | None
    action: str | None
    words: str
    change: float | None = None
    movement: str = ""
    at_stake: float | None = None
    is_tested: bool = False


@dataclass(frozen=True)
class Answer:
    run: Row
    currency: str
    change: float | None
    measure: str
    advice: list[Advice]
    missing: list[str] = field(default_factory=list)

    @property
    def at_stake(self) -> float | None:
        known = [each.at_stake for each in self.advice if each.at_stake is not None]
        return sum(known) if known else None


_answers: dict[str, Answer] = {}


def answer_of(objects: Objects, run: Row) -> Answer:
    """A result is named by its content, so its answer can be kept for good."""
    if (answer := _answers.get(run["result"])) is None:
        if len(_answers) >= ANSWERS_KEPT:
            _answers.clear()
        answer = _answers[run["result"]] = _read(objects, run)
    return answer


def total_movement(objects: Objects, before: Row) -> str:
    """A book with perils has no indication of its own to carry the last one's figure."""
    total = read_perils(objects, before)[1].total
    if total.change is None or total.missing:
        return ""
    return f"On {long_date(before['as_of'])} the total's indication was {wording.percent(total.change)}."


def _read(objects: Objects, run: Row) -> Answer:
    if run["perils"]:
        whole = total_context_of(objects, run)
        advice, total = [_advice(own, peril) for peril, own in whole.perils.items()], whole.result.total
        return Answer(run, whole.inputs.currency, total.change, "cost", advice, total.missing)
    report = context_of(objects, run)
    own, found = _advice(report, None), report.figures.indication
    return Answer(run, report.settings.currency, own.change, found.measure if found else "", [own])


def _advice(report: Context, peril: str | None) -> Advice:
    if report.result.status == "blocked":
        return Advice(peril, None, "The run was blocked.")
    if not (found := report.figures.indication):
        return Advice(peril, None, "The release that made this run gave no indication.")
    words = wording.HEADLINES[found.action]
    tests = [(each.check, each.status) for each in report.findings("frequency", "severity")]
    if found.reason == "too_little_data":
        words += f" {wording.REASONS[found.reason]}"
    is_tested = found.reason != "too_little_data" and ("book", "too_little_data") not in tests
    return Advice(
        peril, found.action, words, found.change, wording.movement(found), found.at_stake, is_tested
    )
