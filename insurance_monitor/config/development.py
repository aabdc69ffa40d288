"""The ``[development]`` section: how reported claims are taken to ultimate."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from insurance_monitor.config.section import Settings

Grain = Literal["year", "quarter", "month"]
Method = Literal[
    "auto", "incurred_chain_ladder", "paid_chain_ladder", "bornhuetter_ferguson", "counts_times_severity"
]
HIGHEST_SHARE = 1.5


class Link(Settings):
    """An accident year's movement in the twelve months after ``age``, counted from its 1 January."""

    accident_year: int
    age: int = Field(ge=0)


class DevelopmentSettings(Settings):
    """Selections for the chain ladder, and how its totals become calibration targets.

    Attributes:
        grain: The periods factors are fitted on. By default, as fine as the valuations allow.
        window: Fit each factor on this many recent years only.
        exclude_links: Movements of single accident years to leave out of the factors.
        exclude_diagonals: Calendar years whose movements are left out.
        tail: A factor on amounts beyond the oldest age, or ``"curve"`` to fit one if it is needed.
        large_loss_cap: Develop each claim up to this amount, and load for the excess over all years.
            By default it is set from the book's largest claims.
        pattern: The share of an accident year's ultimate incurred at 12, 24, ... months. It replaces the
            fitted pattern for amounts.
        targets: Complete each claim, scale amounts by the ``factor``, or calibrate on a ``mature`` year.
        trend: Yearly growth in claim size beyond what the model predicts. By default it is estimated.
        frequency_trend: The same for the number of claims.
        restate: Whether to correct the triangles for the changes in claims handling that a run finds.
        method: Overrules the run's own selection of ultimate amounts.
        ultimates: The reserving team's ultimate amounts, by whole accident year. They overrule any method.
    """

    grain: Grain | None = None
    window: int | None = Field(None, ge=1)
    exclude_links: tuple[Link, ...] = ()
    exclude_diagonals: tuple[int, ...] = ()
    tail: Annotated[float, Field(ge=0.5, le=10)] | Literal["curve"] = "curve"
    large_loss_cap: float | None = Field(None, gt=0)
    pattern: tuple[float, ...] | None = Field(None, min_length=1)
    targets: Literal["completion", "factor", "mature"] = "completion"
    trend: float | None = Field(None, gt=-0.5, lt=1)
    frequency_trend: float | None = Field(None, gt=-0.5, lt=1)
    restate: bool = True
    method: Method = "auto"
    ultimates: dict[int, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = {}

    @field_validator("pattern")
    @classmethod
    def _holds_shares(cls, pattern: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if pattern and not (all(0 < share <= HIGHEST_SHARE for share in pattern) and pattern[-1] == 1):
            raise ValueError(
                f"{list(pattern)} must be the shares of ultimate reported at 12, 24, ... months, each above "
                f"0 and at most {HIGHEST_SHARE} and the last 1, such as [0.4, 0.8, 0.95, 1]. "
                "A factor to ultimate of 2.5 is a share of 0.4"
            )
        return pattern

    @model_validator(mode="after")
    def _pattern_stands_alone(self) -> Self:
        if self.pattern and (self.tail != "curve" or self.large_loss_cap):
            raise ValueError("a pattern runs uncapped amounts to ultimate: remove tail and large_loss_cap")
        return self
