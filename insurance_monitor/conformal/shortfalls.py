"""Which shortfalls in a coverage table are both significant and large enough to act on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

from scipy.special import betainc

from insurance_monitor.conformal.results import (
    CoverageOutcome,
    CoverageRow,
    CoverageVerdict,
    LevelCoverage,
    Target,
)

# Judgements, whose false alarms benchmarks/intervals_alarms.py counts. Each significance level is for one
# look, and is shared among the tests of its kind (Bonferroni). Misses must also run materially above what is
# attainable, and further in a part of the book, which is never priced as well as the whole.
BOOK_ALPHA, PART_ALPHA, WARNING_ALPHA = 0.002, 0.001, 0.01
BOOK_MATERIAL, PART_MATERIAL = 1.2, 1.4
MIN_EXPECTED = 10  # derived: with fewer, twice the expected misses would not reach BOOK_ALPHA
# A judgement: a part's bounds rest on the rest of the book too. test_corrections.py measures the gain.
BORROWED_STRENGTH = 2

_P_VALUE = attrgetter("p_value")


@dataclass(frozen=True)
class MissCount:
    """The misses in one row of a coverage table.

    Attributes:
        scale: The calibration rows that stand behind each row judged.
        error: The standard error that all the rows share, as a part of the miss rate.
    """

    target: Target
    level: float
    row: CoverageRow
    scale: float
    error: float
    segment: str | None = None
    decile: bool = False

    @property
    def misses(self) -> float:
        return self.row.rows * (1 - self.row.coverage)

    @property
    def expected(self) -> float:
        return self.row.rows * (1 - self.row.attainable)

    @property
    def ratio(self) -> float:
        return self.misses / self.expected if self.expected > 0 else 1.0

    @cached_property
    def p_value(self) -> float:
        """P(N ≥ misses), for N Poisson around a gamma mean (Greenwood and Yule, 1920).

        With m expected, Var N = m + m² / k, where 1 / k = 1 / (misses expected in calibration) + error².
        """
        if self.misses <= 0 or self.expected <= 0:
            return 1.0
        size = 1 / (1 / (self.expected * self.scale) + self.error**2)
        return float(betainc(self.misses, size, self.expected / (self.expected + size)))

    def verdict(self, outcome: CoverageOutcome) -> CoverageVerdict:
        return CoverageVerdict(
            outcome, self.target, self.level, self.row, self.p_value, self.segment, self.decile
        )


def miss_counts(
    result: LevelCoverage, target: Target, calibrated_on: int, error: float
) -> Iterator[MissCount]:
    level, scale = result.level, max(calibrated_on, 1) / max(result.overall.rows, 1)
    yield MissCount(target, level, result.overall, scale, error)
    scale *= BORROWED_STRENGTH
    yield from (MissCount(target, level, row, scale, error, decile=True) for row in result.deciles)
    for name, rows in result.segments.items():
        yield from (MissCount(target, level, row, scale, error, f"{name}={row.group}") for row in rows)


def coverage_verdicts(counts: Sequence[MissCount]) -> Iterator[CoverageVerdict]:
    """One verdict for the book and one a segment. At most one is too narrow, since the rest would echo it."""
    whole = [each for each in counts if each.segment is None and not each.decile]
    if all(each.expected < MIN_EXPECTED for each in whole) and not _failing(whole, BOOK_ALPHA, BOOK_MATERIAL):
        return
    cause = _cause(whole, [each for each in counts if each.segment is not None or each.decile])
    for segment in dict.fromkeys(each.segment for each in counts):
        own = [each for each in counts if each.segment == segment]
        worst = min(own, key=_P_VALUE)
        tested = [each for each in own if each.expected >= MIN_EXPECTED and not each.decile]
        wide = [each for each in tested if each.ratio < 1 / PART_MATERIAL and each.p_value > 1 - BOOK_ALPHA]
        if cause is not None and cause.segment == segment:
            yield cause.verdict("too_narrow")
        elif worst.p_value < WARNING_ALPHA * len(whole) / len(counts) and worst.ratio >= BOOK_MATERIAL:
            if segment is None or cause is None:
                yield worst.verdict("doubtful")
        elif segment is None and wide:
            yield wide[0].verdict("too_wide")
        elif tested:
            yield tested[0].verdict("covers")


def _failing(counts: Sequence[MissCount], alpha: float, material: float) -> list[MissCount]:
    """The most significant first."""
    failing = (each for each in counts if each.ratio >= material and each.p_value < alpha / len(counts))
    return sorted(failing, key=_P_VALUE)


def _cause(whole: Sequence[MissCount], parts: Sequence[MissCount]) -> MissCount | None:
    """The failure that best explains the rest: a segment, if the book would pass without it."""
    overall = {(each.target, each.level): each for each in whole}

    def ratio_without(part: MissCount) -> float:
        book = overall[part.target, part.level]
        rest = book.expected - part.expected
        return (book.misses - part.misses) / rest if rest > 1e-6 else book.ratio  # rounding guard

    book = next(iter(_failing(whole, BOOK_ALPHA, BOOK_MATERIAL)), None)
    failing = _failing(parts, PART_ALPHA, PART_MATERIAL)
    part = next((each for each in failing if each.ratio >= BOOK_MATERIAL * ratio_without(each)), None)
    if book is None or part is None or part.decile:
        return book or part
    same = (
        each for each in parts if each.segment == part.segment and overall[each.target, each.level] is book
    )
    return part if any(ratio_without(each) < BOOK_MATERIAL for each in same) else book
