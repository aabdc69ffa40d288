"""Names for bands that a pricing committee can read."""

from collections.abc import Sequence
from itertools import pairwise

LEVELS_NAMED = 4  # a size cap


def range_labels(cuts: Sequence[float], least: float, whole_numbers: bool) -> list[str]:
    """
    >>> range_labels([25, 26, 70], 18, True), range_labels([0.5, 2], 0.1, False)
    (['18-24', '25', '26-69', '70+'], ['<0.5', '0.5 to <2', '2+'])
    """
    if whole_numbers:
        spans = [(int(a), int(b) - 1) for a, b in pairwise([least, *cuts])]
        closed = [str(a) if a == b else f"{a}-{b}" if a >= 0 else f"{a} to {b}" for a, b in spans]
        return [*closed, f"{int(cuts[-1])}+"]
    names = [repr(cut).removesuffix(".0") for cut in cuts]
    return [f"<{names[0]}", *(f"{a} to <{b}" for a, b in pairwise(names)), f"{names[-1]}+"]


def level_label(levels: Sequence[str], ordinal: bool) -> str:
    if ordinal and len(levels) > 2:
        return f"{levels[0]} to {levels[-1]}"
    if len(levels) <= LEVELS_NAMED:
        return ", ".join(levels)
    return f"{', '.join(levels[: LEVELS_NAMED - 1])} and {len(levels) - LEVELS_NAMED + 1:,} more"


def distinct(labels: Sequence[str]) -> list[str]:
    """Levels may have any name, so two bands can come to the same label. The later one keeps it."""
    taken: list[str] = []
    for label in reversed(labels):
        while label in taken:
            label += "*"
        taken.append(label)
    return taken[::-1]
