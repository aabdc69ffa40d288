"""A new calibration against the one in force, and the path of the width from run to run."""

from collections.abc import Collection, Iterator, Sequence
from hashlib import sha256
from itertools import pairwise
from math import exp, hypot, log

import numpy as np

from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal.book import outcomes_of, supported_targets
from insurance_monitor.conformal.calibration import Calibration
from insurance_monitor.conformal.coverage import CoverageTable
from insurance_monitor.conformal.judgement import TAIL_LEVEL
from insurance_monitor.conformal.results import (
    CalibrationComparison,
    ReferenceWidths,
    Target,
    TargetComparison,
    WidthRange,
    WidthVerdict,
)
from insurance_monitor.conformal.widths import Z_90, full_years, width_range
from insurance_monitor.experience import Experience, Targets

REFERENCE_COVERS, CREEP_RUNS = 20_000, 24  # size caps
# Judgements, whose false alarms benchmarks/intervals_alarms.py counts.
MATERIAL_CHANGE, CRITICAL_Z = log(1.25), 3.0


def compare(
    new: Calibration,
    in_force: Calibration,
    experience: Experience,
    targets: Targets,
    settings: IntervalSettings,
) -> CalibrationComparison:
    """Both calibrations' width and coverage on the rows of ``targets``, and their reference widths."""
    compared = {}
    for target in _shared(new, in_force, experience, supported_targets(experience, targets)):
        sample = outcomes_of(experience, targets, target, [*new.features, *in_force.features])
        if not sample.size:
            continue
        now, before = (
            CoverageTable(each.parts[target].predictor, sample, settings.level).summary()
            for each in (new, in_force)
        )
        widening = now.width / before.width - 1 if now.width is not None and before.width else None
        reference = _reference(new, in_force, experience, target, settings.level)
        compared[target] = TargetComparison(now, before, widening, now.coverage - before.coverage, reference)
    return CalibrationComparison(settings.level, new.years, in_force.years, compared)


def _shared(
    new: Calibration, old: Calibration, experience: Experience, among: Collection[Target]
) -> list[Target]:
    return [each for each in among if new.can_score(each, experience) and old.can_score(each, experience)]


def _reference(
    new: Calibration, in_force: Calibration, experience: Experience, target: Target, level: float
) -> ReferenceWidths:
    """Widths for a full year on the book's earliest covers, which later business cannot change.

    Cost and count are read at 99%: at lower levels most of their intervals are the single point zero.
    """
    start = experience.covers["start_date"]
    first_year = int((start.head(REFERENCE_COVERS).dt.year() == start[0].year).sum())
    risks = full_years(experience, target, np.arange(first_year), [*new.features, *in_force.features])
    level = level if target == "severity" else max(level, TAIL_LEVEL)
    widths = (
        width_range(each.parts[target].predictor, risks, level, each.count_error, each.amount_error)
        for each in (new, in_force)
    )
    rows = sha256(risks.rate.astype(np.float32).tobytes() + str(level).encode()).hexdigest()[:12]
    return ReferenceWidths(rows, level, *widths)


def width_jumps(new: Calibration, in_force: Calibration, experience: Experience) -> dict[Target, float]:
    """The change in each width that has moved, either way, far beyond its sampling error."""
    shared = _shared(new, in_force, experience, _followed(new.targets))
    moves = {each: _move(each, [_reference(new, in_force, experience, each, new.level)]) for each in shared}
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
    """From the calibration in force at the first of these runs to the new one of the last.

    A Wald (1943) test: z = log(new / old) / √(the sum of the two logs' variances).
    """
    ends = [(references[0].in_force, references[-1].new)]
    # Where the reference rows changed, the calibration in force was measured on both sets and links them.
    links = [(b.in_force, a.new) for a, b in pairwise(references) if a.rows != b.rows]
    steps = []
    for before, after in ends + links:
        if not (start := _log_width(before)) or not (end := _log_width(after)):
            return None
        steps.append((end[0] - start[0], hypot(start[1], end[1])))
    change, error = sum(change for change, _ in steps), steps[0][1]
    significant = abs(change) > max(MATERIAL_CHANGE, CRITICAL_Z * error)
    return WidthVerdict(target, len(references), exp(change) - 1, error, significant)


def _log_width(width: WidthRange) -> tuple[float, float] | None:
    """The log of a width and its standard error."""
    middle, low, high = width.width, width.low, width.high
    return (log(middle), log(high / low) / (2 * Z_90)) if middle and low and high else None
