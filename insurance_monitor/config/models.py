"""One version of a book's pricing model."""

import re
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from insurance_monitor.config.section import Settings

MODEL_SUFFIXES = (
    *(".cbm", ".csv", ".xlsx", ".xlsm", ".xls", ".ods", ".txt", ".lgb", ".json", ".ubj"),
    *(".pkl", ".pickle", ".joblib"),  # so that they are refused as files, and not sought as columns
)
Parts = str | Annotated[list[Annotated[str, Field(min_length=1)]], Field(min_length=1)] | None
# A book with no model is judged against a cost that is written as this and its target loss ratio.
PREMIUM_TIMES = "premium × "
NEVER_TRAINED = date(1900, 1, 1)


def target_in(part: str) -> float | None:
    """The loss ratio, if this part of a model is premium times a target and so is no column of its own."""
    return float(found[1]) if (found := re.fullmatch(rf"{PREMIUM_TIMES}(\d+\.?\d*)", part)) else None


def is_file(part: str) -> bool:
    return part.lower().endswith(MODEL_SUFFIXES)


class ModelSettings(Settings):
    """Each prediction is a policy column, a model file, or a list of them to multiply."""

    name: str = Field("", pattern=r"^[^\x00-\x1f]*$", max_length=100)
    frequency: Parts = None
    severity: Parts = None
    cost: Parts = None
    trained_through: date
    in_force_from: date | None = None
    out_of_fold: dict[Literal["frequency", "severity", "cost"], str] = {}
    null_label: str | None = None
    owner: str = ""
    purpose: str = ""

    @model_validator(mode="after")
    def _predicts_something(self) -> Self:
        if not self.cost and not self.frequency:
            raise ValueError("give `frequency` (with `severity`, if there is one) or `cost`")
        if self.cost and self.severity:
            raise ValueError(
                "give `frequency` and `severity`, or `cost`, so that a policy has one expected cost"
            )
        if self.out_of_fold and set(self.out_of_fold) != set(self.parts):
            raise ValueError(f"`out_of_fold` needs a column for each of: {', '.join(self.parts)}")
        for target, parts in self.parts.items():
            if len(set(parts)) < len(parts):
                raise ValueError(f"`{target}` lists a part twice, which would count it twice")
        return self

    @property
    def parts(self) -> dict[str, list[str]]:
        given = {"frequency": self.frequency, "severity": self.severity, "cost": self.cost}
        return {target: [each] if isinstance(each, str) else each for target, each in given.items() if each}

    @property
    def files(self) -> list[str]:
        return [part for parts in self.parts.values() for part in parts if is_file(part)]

    @property
    def columns(self) -> dict[str, list[str]]:
        named = {
            target: [part for part in parts if not is_file(part)] for target, parts in self.parts.items()
        }
        return {target: headers for target, headers in named.items() if headers}

    @property
    def is_target(self) -> bool:
        return isinstance(self.cost, str) and target_in(self.cost) is not None

    @property
    def needs_amounts(self) -> bool:
        return bool(self.severity or self.cost)
