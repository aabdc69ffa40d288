"""How long each line's claims take to emerge, and the buffer that calls for."""

from collections.abc import Callable
from typing import NamedTuple, get_args

from insurance_monitor.config.book import Line
from insurance_monitor.config.section import suggest
from insurance_monitor.errors import InputError

ShareDeveloped = Callable[[int], float]
DEVELOPED_ENOUGH = 0.9  # a judgement
LONGEST_BUFFER = 240  # a size cap, in months


class LineDefaults(NamedTuple):
    buffer_months: int
    min_train_months: int


# Judgements. A split's buffer is longer where the book's own pattern asks for that.
_DEFAULTS = {
    "motor_damage": LineDefaults(6, 12),
    "motor_bi": LineDefaults(12, 24),
    "home_water": LineDefaults(6, 12),
    "home_subsidence": LineDefaults(24, 24),
    "employers_liability": LineDefaults(36, 36),
    "other": LineDefaults(6, 12),
}


def line_defaults(line: Line) -> LineDefaults:
    if line not in _DEFAULTS:
        raise InputError(f"'{line}' is not a known line. {suggest(str(line), list(get_args(Line)))}")
    return _DEFAULTS[line]


def measured(share_developed: ShareDeveloped | None) -> ShareDeveloped | None:
    """A book with no triangle is given a pattern that is complete at once, which is no evidence."""
    return share_developed if share_developed and share_developed(0) != 1 else None


def is_developed(share: float) -> bool:
    """Within a tenth of ultimate. Over-reserved claims are above it, and no nearer for that."""
    return abs(1 - share) <= 1 - DEVELOPED_ENOUGH + 1e-9


def recommended_buffer(share_developed: ShareDeveloped) -> int:
    """The first whole quarter, in months, from which claims stay within a tenth of their ultimate.

    >>> recommended_buffer(lambda months: min(months / 20, 1))
    18
    """
    ages = range(0, LONGEST_BUFFER, 3)
    return max((age + 3 for age in ages if not is_developed(share_developed(age))), default=0)


def default_buffer(of_line: int, share_developed: ShareDeveloped | None) -> int:
    """Never shorter than the line's, since a young book's pattern has not seen its own tail."""
    return max(of_line, recommended_buffer(share_developed)) if share_developed else of_line


def buffer_advice(buffer_months: int, share_developed: ShareDeveloped) -> str:
    share, better = share_developed(buffer_months), recommended_buffer(share_developed)
    advice = f"After {buffer_months} months, claims stand at {share:.0%} of ultimate."
    if better > buffer_months or (better < buffer_months - 3 and is_developed(share)):
        verb = "Use" if better > buffer_months else "It would be enough to use"
        advice += f" {verb} {better} months, after which they stand at {share_developed(better):.0%}."
    return advice
