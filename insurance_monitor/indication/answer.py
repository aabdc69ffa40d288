"""From the fitted parts of a book's level to one answer: keep, watch, rebase or refit."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from insurance_monitor.arrays import Floats
from insurance_monitor.checks.drift.distribution import Distribution
from insurance_monitor.checks.drift.results import DriftResult, DriftVerdict, Part
from insurance_monitor.checks.events.results import Events
from insurance_monitor.config.drift import DriftSettings
from insurance_monitor.development import ActualExpected
from insurance_monitor.development.emergence import Quantity
from insurance_monitor.experience import Experience
from insurance_monitor.indication.results import Action, Factor, Indication, Reason
from insurance_monitor.indication.walk import walk_to
from insurance_monitor.periods import DAY, months_before

PRICES = ("frequency", "severity", "cost", "ranking")
DRAWS = 4_000  # a size cap
DIGITS = 3  # as a rating engine holds a relativity


def indicate(
    drift: DriftResult, table: ActualExpected, events: Events, whole: Experience, settings: DriftSettings
) -> Indication:
    """``table`` is of the ``whole`` book less its ``events``.

    Each part is taken at its median, which makes the expected absolute error in price least.
    """
    as_of, verdicts = table.experience.as_of, [each for each in drift.verdicts if each.kind in PRICES]
    written = as_of + DAY, months_before(as_of, -12)
    action, reason = _answer(verdicts)
    if reason == "too_little_data" or not drift.parts:
        return Indication("watch", "too_little_data", *written, term_months=whole.term_months)
    parts, inside = drift.parts, membership(drift.parts)
    shares, advised = np.array(drift.shares), _advised(parts, verdicts, settings)
    medians = credible(parts)
    chosen = np.log(np.exp(medians * advised).round(DIGITS).clip(10**-DIGITS)) if advised.any() else medians

    def whole_book(logs: Floats | Sequence[float]) -> Floats:
        return np.exp(logs @ inside) @ shares

    change, by_cell = float(whole_book(chosen) - 1), np.expm1(chosen @ inside)
    lower, upper = np.quantile(
        whole_book(draw_parts(parts, DRAWS, np.random.default_rng(0))) - 1, [0.05, 0.95]
    )
    factors = [
        Factor(
            part.measure,
            part.segment,
            round(float(np.exp(log)), DIGITS),
            1 + part.level.change[1],
            1 + part.level.change[2],
            float(row @ shares),
            part.conditions,
        )
        for part, log, row in zip(parts, chosen * advised, inside, strict=True)
        if log
    ]
    measure: Quantity = "cost" if "cost" in table.measures else "frequency"
    trended = whole_book([part.level.median for part in parts]) / whole_book([part.recent for part in parts])
    cost = drift.annual_cost
    misranked = sum(
        abs(each.figures.annual_cost or 0)
        for each in verdicts
        if (each.kind, each.status) == ("ranking", "fail")
    )
    return Indication(
        action,
        reason,
        *written,
        measure,
        change,
        min(float(lower), change),
        max(float(upper), change),
        None if cost is None else cost * change,
        None if cost is None else cost * float(np.abs(by_cell) @ shares) + misranked,
        float(whole_book(chosen + np.log1p([part.trend for part in parts])) / (1 + change) - 1),
        factors,
        walk_to(change, float(trended), measure, drift, table, events, whole),
        term_months=drift.term_months,
    )


def best_estimate(drift: DriftResult) -> float:
    """Of next year's cost over the model's, with the parts that are too small or too unsure to be advised."""
    return float(np.exp(credible(drift.parts) @ membership(drift.parts)) @ drift.shares)


def credible(parts: Sequence[Part]) -> Floats:
    """Each part's median, or nothing while it waits to be confirmed."""
    return np.array([0.0 if is_held(part, parts) else part.level.median for part in parts])


def membership(parts: Sequence[Part]) -> Floats:
    """Whether each part applies to each place in a drift result's ``shares``."""
    names = list(dict.fromkeys(part.segment for part in parts if part.segment))
    place = np.arange(2 ** len(names))
    return np.array(
        [place >> names.index(part.segment) & 1 if part.segment else place >= 0 for part in parts], float
    )


def is_held(part: Part, parts: Sequence[Part]) -> bool:
    """What has moved the number of claims may have moved their size, so one measure in doubt holds the other."""
    return any(each.held and each.segment == part.segment for each in parts)


def draw_parts(parts: Sequence[Part], draws: int, rng: np.random.Generator) -> Floats:
    """Logs shaped (draws, parts), as a Latin hypercube. A change that is unconfirmed is as likely to pass as to last."""
    scores, columns = ndtri((np.arange(draws) + 0.5) / draws), []
    for part in parts:
        level: Distribution = part.level
        level = level.or_else(level.shifted(-level.median)) if is_held(part, parts) else level
        columns.append(rng.permutation(level.at(scores)))
    return np.transpose(columns)


def _answer(verdicts: Sequence[DriftVerdict]) -> tuple[Action, Reason]:
    asked = {(each.advice.action, each.kind == "ranking") for each in verdicts if each.advice}
    answers: list[tuple[bool, Action, Reason]] = [
        (("refit", True) in asked, "refit", "ranking"),
        (("refit", False) in asked, "refit", "segments"),
        (("rebase", False) in asked, "rebase", "level"),
        (("check_data", False) in asked, "watch", "unconfirmed"),
        (any(each.status == "warn" for each in verdicts), "watch", "unsure"),
        (any(each.status == "pass" and each.kind != "ranking" for each in verdicts), "keep", "in_line"),
    ]
    return next((answer[1:] for answer in answers if answer[0]), ("watch", "too_little_data"))


def _advised(parts: Sequence[Part], verdicts: Sequence[DriftVerdict], settings: DriftSettings) -> Floats:
    """Those that alert. The other measure of the same policies may offset one, so it goes too if it is half material."""
    asking = {
        (each.kind, each.segment) for each in verdicts if each.advice and each.advice.change is not None
    }
    # A segment is measured against the rest of the book, so it cannot be set without that.
    moving = {segment for _, segment in asking}
    advised = []
    for part in parts:
        least = (settings.segment_materiality if part.segment else settings.materiality) / 2
        alerts = asking & {(part.measure, part.segment), ("cost", part.segment)}
        follows = part.segment in moving or (
            not part.segment and any(kind == part.measure for kind, _ in asking)
        )
        is_wanted = alerts or (follows and abs(part.level.change[0]) >= least)
        advised.append(bool(is_wanted) and part.rated and not is_held(part, parts))
    return np.array(advised, float)
