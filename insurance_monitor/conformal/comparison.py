"""A new calibration against the one in force, and the path of the width from run to run."""

from collections.abc import Collection, Iterator, Sequence
from hashlib import sha256
from itertools import pairwise
from math import exp, hypot, log

import numpy as np

from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal.book import risks_on_covers
from insurance_monitor.conformal.calibration import Calibration
from insurance_monitor.conformal.coverage import Trial
from insurance_monitor.conformal.judgement import TAIL_LEVEL, YEARLY_NOISE, tallies
from insurance_monitor.conformal.results import (
    CalibrationComparison,
    ReferenceWidths,
    Target,
    TargetComparison,
    WidthRange,
    WidthVerdict,
)
from insurance_monitor.conformal.widths import NINETY, reference_rows, width_range
from insurance_monitor.experience import Experience, Targets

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
) -> CalibrationComparison:
    """Both calibrations' width and coverage on the rows of ``targets``, and their reference widths."""
    compared = {}
    for target, tally in tallies(experience, targets, new, in_force).items():
        now = Trial(new.parts[target].predictor, tally.sample, settings.level).summary()
        before = Trial(in_force.parts[target].predictor, tally.sample, settings.level).summary()
        widening = now.width / before.width - 1 if now.width is not None and before.width else None
        reference = _reference(new, in_force, experience, target, settings.level)
        compared[target] = TargetComparison(now, before, widening, now.coverage - before.coverage, reference)
    return CalibrationComparison(settings.level, new.years, in_force.years, compared)


def _reference(
    new: Calibration, in_force: Calibration, experience: Experience, target: Target, level: float
) -> ReferenceWidths:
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

    def width(calibration: Calibration) -> WidthRange:
        count_error = hypot(calibration.count_error, YEARLY_NOISE)
        return width_range(
            calibration.parts[target].predictor, risks, level, count_error, calibration.amount_error
        )

    rows = sha256(risks.rate.astype(np.float32).tobytes() + str(level).encode()).hexdigest()[:12]
    return ReferenceWidths(rows, level, width(new), width(in_force))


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
    return {target: move.change for target, move in moves.items() if move and move.significant}


def _followed(targets: Collection[Target]) -> Collection[Target]:
    """A count's width moves in whole claims, so it is followed only where there is nothing smoother."""
    return [target for target in targets if target != "count"] or targets


def width_verdict(history: Sequence[CalibrationComparison]) -> WidthVerdict | None:
    """Test the last comparison for a jump in width, and the last two years of them for creep.

    Of several significant moves, widening comes first, then jumps. None means too little data.
    """
    followed = _followed(history[-1].targets) if history else []
    moves = [move for target in followed for move in _moves(history[-CREEP_RUNS:], target)]
    return max(
        (move for move in moves if move.significant),
        key=lambda move: (move.change > 0, move.runs == 1, abs(move.change)),
        default=moves[0] if moves else None,
    )


def _moves(history: Sequence[CalibrationComparison], target: Target) -> Iterator[WidthVerdict]:
    references = [run.targets[target].reference for run in history if target in run.targets]
    jumps = [_move(target, [reference]) for reference in references]
    # A jump has had its own alert, so creep is measured from the last one.
    since = max((at + 1 for at, jump in enumerate(jumps) if jump and jump.significant), default=0)
    creep = _move(target, references[since:]) if len(references) - since > 1 else None
    yield from filter(None, [jumps[-1], creep])


def _move(target: Target, references: Sequence[ReferenceWidths]) -> WidthVerdict | None:
    """From the calibration in force at the first of these runs to the new one of the last."""
    ends = [(references[0].in_force, references[-1].new)]
    # Where the reference rows changed, the calibration in force was measured on both sets and links them.
    links = [(b.in_force, a.new) for a, b in pairwise(references) if a.rows != b.rows]
    steps = []
    for before, after in ends + links:
        if not (start := _log_width(before)) or not (end := _log_width(after)):
            return None
        steps.append((end[0] - start[0], hypot(start[1], end[1])))
    change, error = sum(change for change, _ in steps), steps[0][1]
    significant = abs(change) > max(MATERIAL, SIGNIFICANT * error)
    return WidthVerdict(target, len(references), exp(change) - 1, error, significant)


def _log_width(width: WidthRange) -> tuple[float, float] | None:
    """The log of a width and its standard error."""
    middle, low, high = width.width, width.low, width.high
    return (log(middle), log(high / low) / (2 * NINETY)) if middle and low and high else None
