"""Which segments the model gets wrong, or whether it has stopped ranking: one cause at a time, likeliest first.

Each cause is taken out of the book before the next is sought, so nothing is blamed for what another explains.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from insurance_monitor.checks.drift.breakdown import Breakdown
from insurance_monitor.checks.drift.pairs import screen_pairs
from insurance_monitor.checks.drift.prior import Prior
from insurance_monitor.checks.drift.ranking import MATERIAL_FALL, Ranking
from insurance_monitor.checks.drift.segments import Segment, Segmentation
from insurance_monitor.checks.drift.verdicts import Tested
from insurance_monitor.models.relativities import CROSS

MOST_SEGMENTS, MOST_FITTED = 4, 4  # size caps: a model with more wrong segments needs a refit
SCREENED = 3.2  # a size cap: no lower score could reach the odds that an alert needs
LEAST_SHARE = 0.002  # a judgement: of the book's expected outcome, that a segment's error must come to
OWN_SHARE = (
    0.5  # derived: with less of the gap between a group and the rest, it is the rest that is further out
)
RARER = 3  # a judgement: how much rarer a change in any cell, or in the ranking, is than one in any segment


class Cause(NamedTuple):
    segment: Segment
    measure: str
    evidence: float


@dataclass(frozen=True)
class Causes:
    """``too_many`` says that a further segment was wrong, beyond those that are listed."""

    segments: list[Cause]
    ranking: tuple[Tested, Ranking] | None
    too_many: bool


def count_rivals(splits: Sequence[Segmentation]) -> tuple[float, float]:
    """Among single bands, and among cells of two. Runs of bands overlap them, so are not counted."""
    sizes = [sum(not name.startswith("(") for name in split.labels) for split in splits]
    return max(sum(sizes), 1), max(RARER * sum(a * b for a, b in combinations(sizes, 2)), 1)


def find_causes(whole: Mapping[str, list[Breakdown]], followed: Sequence[Cause]) -> Causes:
    """``whole`` has each measure by every feature, then by decile. ``followed`` are the open alerts' segments."""
    chosen = list(followed)
    while True:
        tables = whole
        if chosen:
            kept = ~np.any([cause.segment.members for cause in chosen], axis=0)
            rests = {name: replace(each[0].measure, kept=kept) for name, each in whole.items()}
            tables = {
                name: [Breakdown.of(rests[name], table.split) for table in whole[name]] for name in whole
            }
        ranking = _ranking(tables)
        rivals = (cause for each in tables.values() for cause in _suspects(each[:-1]))
        best = max(
            (cause for cause in rivals if not any(cause.segment.overlaps(each.segment) for each in chosen)),
            key=lambda cause: cause.evidence,
            default=None,
        )
        if not best or (ranking and ranking[0].evidence > best.evidence):
            return Causes(chosen, ranking, False)
        if len(chosen) >= MOST_SEGMENTS:
            odds = whole[best.measure][0].measure.history.odds
            return Causes(chosen, ranking, bool(best.evidence > np.log(odds)))
        chosen.append(best)


def _ranking(tables: Mapping[str, list[Breakdown]]) -> tuple[Tested, Ranking] | None:
    for deciles in (each[-1] for each in tables.values()):
        if deciles.measure.kind == (history := deciles.measure.history).ranked_by:
            ranking = Ranking.of(deciles)
            return Tested(history, ranking.series, Prior(MATERIAL_FALL, rivals=RARER)), ranking
    return None


def _suspects(tables: Sequence[Breakdown]) -> Iterator[Cause]:
    if not tables:
        return
    measure, rivals = tables[0].measure, count_rivals([table.split for table in tables])
    history, features = measure.history, measure.history.experience.features
    scores = [table.screen(history.unseen) for table in tables]
    singles = [
        (z[n], table, int(n))
        for table, z in zip(tables, scores, strict=True)
        for n in np.flatnonzero(z >= SCREENED)
    ]
    for _, table, n in sorted(singles, key=lambda each: -each[0])[:MOST_FITTED]:
        if evidence := _evidence(table, n, rivals[0]):
            group = table.split, table.split.groups[0][n]
            yield Cause(Segment.of(features, [group], rivals[0]), measure.kind, evidence)
    splits = [table.split for table in tables]
    strongest = [splits[n] for n in np.argsort([-z.max() for z in scores], kind="stable")]
    cells = screen_pairs(
        measure, [split for split in strongest if not CROSS.search(" ".join([split.feature, *split.labels]))]
    )
    for z, cell in sorted(cells, key=lambda each: -each[0])[: MOST_FITTED // 2]:
        if z >= SCREENED + 0.5:
            segment = Segment.of(features, sorted(cell, key=lambda group: group[0].feature), rivals[1])
            if evidence := _evidence(Breakdown.against_rest(measure, segment.members), 0, rivals[1]):
                yield Cause(segment, measure.kind, evidence)


def _evidence(table: Breakdown, group: int, rivals: float) -> float | None:
    """None unless the group is more likely wrong than not. Sure or not, it must not be blamed on the whole book."""
    history = table.measure.history
    tested = Tested.against_rest(history, table.relative(group), rivals)
    share = table.share[group, history.grid.last_year :].mean()
    if tested.status() not in ("fail", "warn") or abs(tested.level.change[0]) * share < LEAST_SHARE:
        return None
    # The rest may be what has moved. Then the group's own claims are as the model says, and it is no cause.
    own = table.absolute(group).level(
        history.grid.first_from(tested.figures().level_from or history.trained_through)
    )
    return tested.evidence if np.log1p(max(own.value, -0.999)) / tested.level.median >= OWN_SHARE else None
