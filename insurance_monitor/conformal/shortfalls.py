"""Which shortfalls in a coverage table are both real and large enough to act on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from scipy.special import betainc

from insurance_monitor.conformal.results import (
    CoverageOutcome,
    CoverageRow,
    CoverageVerdict,
    LevelCoverage,
    Target,
)

# The chance of a false failure at one look, shared among the cells of each kind.
BOOK_RISK = 0.002
PART_RISK = 0.001
# Misses must run this far above what is attainable. Parts of a book are never priced as well as the whole.
BOOK_MATERIAL = 1.2
PART_MATERIAL = 1.4
WARNING_RISK = 0.01
# With fewer misses expected than this, even twice as many would pass unnoticed.
MIN_EXPECTED = 10


@dataclass(frozen=True)
class Cell:
    """One row of a coverage table.

    Attributes:
        scale: The calibration's rows for each row judged.
        error: The standard error that all the rows share, as a part of the miss rate.
    """

    target: Target
    level: float
    row: CoverageRow
    scale: float
    error: float
    segment: str | None = None
    decile: bool = False

    @classmethod
    def all_in(
        cls, result: LevelCoverage, target: Target, calibrated_on: int, error: float
    ) -> Iterator[Self]:
        level, scale = result.level, calibrated_on / max(result.overall.rows, 1)
        yield cls(target, level, result.overall, scale, error)
        for row in result.deciles:
            yield cls(target, level, row, scale, error, decile=True)
        for name, rows in result.segments.items():
            for row in rows:
                yield cls(target, level, row, scale, error, segment=f"{name}={row.group}")

    @property
    def whole(self) -> bool:
        return self.segment is None and not self.decile

    @property
    def misses(self) -> float:
        return self.row.rows * (1 - self.row.coverage)

    @property
    def expected(self) -> float:
        return self.row.rows * (1 - self.row.attainable)

    @property
    def ratio(self) -> float:
        return self.misses / self.expected if self.expected > 0 else 1.0

    def chance(self, allowance: float = 1.0) -> float:
        """P(this many misses or more) if the true rate were ``allowance`` times the attainable one.

        Misses are negative binomial: Poisson around a rate that is itself uncertain, through the misses
        that the calibration saw and through the shared error. A part of the book borrows from the rest.
        """
        if self.misses <= 0 or self.expected <= 0:
            return 1.0
        seen = self.expected * self.scale * (1 if self.whole else 2)
        mean, size = self.expected * allowance, 1 / (1 / max(seen, 1e-9) + self.error**2)
        return float(betainc(self.misses, size, mean / (mean + size)))

    @cached_property
    def surprise(self) -> float:
        return self.chance()

    def verdict(self, outcome: CoverageOutcome) -> CoverageVerdict:
        return CoverageVerdict(
            outcome, self.target, self.level, self.row, self.surprise, self.segment, self.decile
        )


def coverage_verdicts(cells: Sequence[Cell]) -> Iterator[CoverageVerdict]:
    """One verdict for the book and one a segment. At most one is too narrow, since the rest would echo it."""
    whole = [cell for cell in cells if cell.whole]
    if not any(cell.expected >= MIN_EXPECTED for cell in whole) and not any(
        _fails(whole, BOOK_RISK, BOOK_MATERIAL)
    ):
        return

    cause = _cause(whole, [cell for cell in cells if not cell.whole])
    by_segment: dict[str | None, list[Cell]] = {}
    for cell in cells:
        by_segment.setdefault(cell.segment, []).append(cell)
    for segment, own in by_segment.items():
        worst = min(own, key=lambda cell: cell.surprise)
        if cause is not None and cause.segment == segment:
            yield cause.verdict("too_narrow")
        elif worst.surprise < WARNING_RISK / len(cells) * len(whole) and worst.ratio >= BOOK_MATERIAL:
            if segment is None or cause is None:
                yield worst.verdict("doubtful")
        elif segment is None and (slack := next(filter(_too_wide, whole), None)):
            yield slack.verdict("too_wide")
        elif tested := [cell for cell in own if cell.expected >= MIN_EXPECTED and not cell.decile]:
            yield tested[0].verdict("covers")


def _fails(cells: Sequence[Cell], risk: float, material: float, allowance: float = 1.0) -> list[Cell]:
    return [c for c in cells if c.ratio >= material * allowance and c.chance(allowance) < risk / len(cells)]


def _cause(whole: Sequence[Cell], parts: Sequence[Cell]) -> Cell | None:
    """The failure that best explains the rest: a segment, if the book would pass without it."""
    book = min(_fails(whole, BOOK_RISK, BOOK_MATERIAL), key=lambda cell: cell.surprise, default=None)
    overall = {(cell.target, cell.level): cell for cell in whole}
    standing_out = [
        cell
        for cell in _fails(parts, PART_RISK, PART_MATERIAL)
        if cell.ratio >= BOOK_MATERIAL * _ratio_without(overall[cell.target, cell.level], cell)
    ]
    part = min(standing_out, key=lambda cell: cell.surprise, default=None)
    if book is None or part is None:
        return book or part
    twin = next(
        (
            c
            for c in parts
            if part.segment and (c.segment, c.target, c.level) == (part.segment, book.target, book.level)
        ),
        None,
    )
    return part if twin and _ratio_without(book, twin) < BOOK_MATERIAL else book


def _ratio_without(book: Cell, part: Cell) -> float:
    rest = book.expected - part.expected
    return (book.misses - part.misses) / rest if rest > 1e-6 else book.ratio


def _too_wide(cell: Cell) -> bool:
    return cell.expected >= MIN_EXPECTED and cell.ratio < 1 / PART_MATERIAL and cell.surprise > 1 - BOOK_RISK
