"""The `[policies]` and `[claims]` sections: where a table is and how to read it."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from insurance_monitor.config.section import Settings

MAX_FEATURES = 1_000


class PolicyColumns(Settings):
    """The user's header for each standard column. A key may be several headers."""

    policy_id: str | list[str] | None = None
    start_date: str | None = None
    end_date: str | None = None
    year: str | None = None
    exposure: str | None = None
    premium: str | None = None
    claim_count: str | None = None
    priced_at: str | None = None
    recorded_at: str | None = None


class ClaimColumns(Settings):
    """The user's header for each standard column. A key may be several headers."""

    policy_id: str | list[str] | None = None
    claim_id: str | list[str] | None = None
    accident_date: str | None = None
    accident_year: str | None = None
    report_date: str | None = None
    valuation_date: str | None = None
    incurred: str | None = None
    paid: str | None = None
    outstanding: str | None = None
    recovered: str | None = None
    status: str | None = None
    recorded_at: str | None = None


class Spelling(Settings):
    """How a file is written, for the cases that its contents cannot settle."""

    encoding: str = "utf-8"
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None


class Source(Spelling):
    """A file or glob; or, with ``database``, a table name or query."""

    source: str = Field(min_length=1)
    database: str | None = None
    filter: dict[str, list[str]] = {}
    expectations: list[dict[str, Any]] = []
    suite: str | None = None

    @field_validator("filter", mode="before")
    @classmethod
    def _list_of_text(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError('give the values to keep for each column, as in filter = { peril = ["water"] }')
        return {
            name: [str(v) for v in (kept if isinstance(kept, list) else [kept])]
            for name, kept in given.items()
        }

    @property
    def table(self) -> tuple[str | None, ...]:
        """What two sources have in common if they open the same rows."""
        return self.source, self.database, self.sheet, self.encoding


class PolicySource(Source):
    features: list[str] = Field([], max_length=MAX_FEATURES)
    columns: PolicyColumns = PolicyColumns()
    end_date_exclusive: bool = False
    premium_share: float = Field(1.0, ge=0, le=1)

    @model_validator(mode="after")
    def _features_are_distinct(self) -> Self:
        if repeated := [name for name in self.features if self.features.count(name) > 1]:
            raise ValueError(f"features lists '{repeated[0]}' twice. Remove one.")
        if patterns := [name for name in self.features if name == "*" or (name[:1], name[-1:]) == ("^", "$")]:
            raise ValueError(
                f"features takes column names, not patterns such as '{patterns[0]}'. List each one."
            )
        return self


class ClaimSource(Source):
    columns: ClaimColumns = ClaimColumns()
    shape: Literal["positions", "transactions", "current"] = "positions"
    final: bool = False
