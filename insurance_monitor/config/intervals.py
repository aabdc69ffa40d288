"""The ``[intervals]`` section of a book file."""

from typing import Literal

from pydantic import Field

from insurance_monitor.config.section import Settings

Method = Literal["distributional", "split", "locally_weighted", "parametric"]
Score = Literal["absolute", "pearson", "tweedie", "deviance", "anscombe"]


class IntervalSettings(Settings):
    """How intervals are calibrated and judged.

    Attributes:
        level: The level that reports show and judge, beside 99%. Scoring can ask for any other.
        method: ``parametric`` is the textbook baseline. The others are conformal.
        score: The residual that the ``split`` and ``locally_weighted`` methods rank.
        power: Tweedie variance power. Unset, it is 1.5 for cost, 2 for severity and 1 for count.
        segment: A feature whose levels are each calibrated on their own rows.
        min_points: Below this many rows (claims, for severity) the window takes in earlier years.
        max_years: The most accident years that a window may hold.
    """

    level: float = Field(0.9, gt=0, lt=1)
    method: Method = "distributional"
    score: Score = "tweedie"
    power: float | None = Field(None, ge=0, le=5)
    segment: str | None = None
    min_points: int = Field(2_000, ge=1)
    max_years: int = Field(5, ge=1)
