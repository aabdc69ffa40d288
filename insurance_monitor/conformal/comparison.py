"""A new calibration against the one in force, and the path of the width from run to run."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import pairwise
from math import exp, hypot, log
from typing import Any

import numpy as np

from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal.book import risks_on_covers
from insurance_monitor.conformal.calibration import Calibration
from insurance_monitor.conformal.coverage import Trial
from insurance_monitor.conformal.judgement import TAIL_LEVEL, YEARLY_NOISE, tallies
from insurance_monitor.conformal.samples import Target
from insurance_monitor.conformal.widths import NINETY, reference_rows, width_range
from insurance_monitor.experience import Experience, Targets
from insurance_monitor.findings import Finding, Status

REFERENCE_COVERS = 20_000
CREEP_RUNS = 24
MATERIAL = log(1.25)
SIGNIFICANT = 3.0


def compare(
    new: Calibration,
    in_force: Calibration,
    experience: Experience,
    targets: Targets,
    settings: IntervalSettings,
) -> dict[str, Any]:
    """Both calibrations' width and coverage on the rows of ``targets``, and their reference widths."""
    compared = {}
    for target, tally in tallies(experience, targets, new, in_force).items():
        now = Trial(new.parts[target].predictor, tally.sample, settings.level).summary()
        before = Trial(in_force.parts[target].predictor, tally.sample, settings.level).summary()
        comparable = now["width"] is not None and before["width"]
        compared[target] = {
            "new": now,
            "in_force": before,
            "width_change": now["width"] / before["width"] - 1 if comparable else None,
            "coverage_change": now["coverage"] - before["coverage"],
            "reference": _reference(new, in_force, experience, target, settings.level),
        }
    return {
        "level": settings.level,
        "years": list(new.years),
        "in_force_years": list(in_force.years),
        "targets": compared,
    }


def _reference(
    new: Calibration, in_force: Calibration, experience: Experience, target: Target, level: float
) -> dict[str, Any]:
    """Widths for a full year on the book's earliest covers, which later business cannot change.

    Cost and count are read at 99%: at lower levels most of their intervals are the single point zero.
    """
    start = experience.covers["start_date"]
    first_year = int((start.head(REFERENCE_COVERS).dt.year() == start[0].year).sum())
    cover = reference_rows(first_year)
    features = sorted({*new.features, *in_force.features})
    risks = risks_on_covers(experience, target, cover, np.ones(len(cover)), features)
    risks = risks.take(np.flatnonzero(risks.usable))
    level = level if target == "severity" else max(level, TAIL_LEVEL)

    def width(calibration: Calibration) -> dict[str, Any]:
        count_error = hypot(calibration.count_error, YEARLY_NOISE)
        return width_range(
            calibration.parts[target].predictor, risks, level, count_error, calibration.amount_error
        )

    rows = sha256(risks.rate.astype(np.float32).tobytes() + str(level).encode()).hexdigest()[:12]
    return {"rows": rows, "level": level, "new": width(new), "in_force": width(in_force)}


@dataclass(frozen=True)
class _Move:
    target: str
    runs: int
    change: float
    error: float

    @property
    def real(self) -> bool:
        return abs(self.change) > max(MATERIAL, SIGNIFICANT * self.error)


def width_jumps(new: Calibration, in_force: Calibration, experience: Experience) -> dict[Target, float]:
    """The change in each width that has moved, either way, far beyond its sampling error."""
    comparable = [
        target
        for target in _followed(new.targets)
        if target in in_force.parts
        and set(in_force.features) <= set(experience.features.columns)
        and in_force.parts[target].predictor.uses_frequency == new.parts[target].predictor.uses_frequency
    ]
    moves = {
        each: _move(each, [_reference(new, in_force, experience, each, new.level)]) for each in comparable
    }
    return {target: exp(move.change) - 1 for target, move in moves.items() if move and move.real}


def _followed(targets: Collection[Target]) -> Collection[Target]:
    """A count's width moves in whole claims, so it is followed only where there is nothing smoother."""
    return [target for target in targets if target != "count"] or targets


def width_findings(history: Sequence[Mapping[str, Any]]) -> list[Finding]:
    """Test the last of these comparisons for a jump in width, and the last two years of them for creep.

    Widening fails. Narrowing only warns, because the coverage tests will say if it went too far.
    """
    if not history:
        return []
    followed = _followed(history[-1]["targets"])
    moves = [move for target in followed for move in _moves(history[-CREEP_RUNS:], target)]
    if not moves:
        message = "There is too little data to follow the intervals' width."
        return [Finding("coverage", "width", "too_little_data", message)]
    real = [move for move in moves if move.real]
    move = max(real, key=lambda move: (move.change > 0, move.runs == 1, abs(move.change)), default=moves[0])
    status: Status = "pass" if not real else "fail" if move.change > 0 else "warn"
    since = "those in force" if move.runs == 1 else f"{move.runs} runs ago"
    message = (
        f"On the same risks, the new {move.target} intervals are {abs(exp(move.change) - 1):.0%} "
        f"{'wider' if move.change > 0 else 'narrower'} than {since}."
    )
    action = "Find what moved: claim sizes, frequency, reserving or the model." if real else ""
    test = "jump" if move.runs == 1 else "creep"
    figures = {"target": move.target, "test": test, "change": exp(move.change) - 1, "error": move.error}
    return [Finding("coverage", "width", status, message, action=action, figures=figures)]


def _moves(history: Sequence[Mapping[str, Any]], target: str) -> Iterator[_Move]:
    references = [run["targets"][target]["reference"] for run in history if target in run["targets"]]
    jumps = [_move(target, [reference]) for reference in references]
    # A jump has had its own alert, so creep is measured from the last one.
    since = max((at + 1 for at, jump in enumerate(jumps) if jump and jump.real), default=0)
    creep = _move(target, references[since:]) if len(references) - since > 1 else None
    yield from filter(None, [jumps[-1], creep])


def _move(target: str, references: Sequence[Mapping[str, Any]]) -> _Move | None:
    """From the calibration in force at the first of these runs to the new one of the last."""
    ends = [(references[0]["in_force"], references[-1]["new"])]
    # Where the reference rows changed, the calibration in force was measured on both sets and links them.
    links = [(b["in_force"], a["new"]) for a, b in pairwise(references) if a["rows"] != b["rows"]]
    steps = []
    for before, after in ends + links:
        if not (start := _log_width(before)) or not (end := _log_width(after)):
            return None
        steps.append((end[0] - start[0], hypot(start[1], end[1])))
    return _Move(target, len(references), sum(change for change, _ in steps), steps[0][1])


def _log_width(width: Mapping[str, float | None]) -> tuple[float, float] | None:
    """The log of a width and its standard error."""
    middle, low, high = width["width"], width["low"], width["high"]
    return (log(middle), log(high / low) / (2 * NINETY)) if middle and low and high else None
