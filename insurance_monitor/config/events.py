"""The ``[[events]]`` list: accidents that say nothing about next year."""

from datetime import date
from typing import TYPE_CHECKING, Self

from pydantic import Field, create_model, model_validator

from insurance_monitor.config.section import Settings
from insurance_monitor.periods import DAY, Window


class _Event(Settings):
    name: str = Field(pattern=r"^[^\x00-\x1f]+$", max_length=100)
    to: date = Field(lt=date.max)

    @property
    def window(self) -> Window:
        return Window(getattr(self, "from"), self.to + DAY)

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.window.first > self.to:
            raise ValueError("`from` is after `to`. Give the event's first day, then its last")
        return self


if TYPE_CHECKING:
    EventSettings = _Event
else:  # `from` cannot be written as a field
    EventSettings = create_model("EventSettings", __base__=_Event, **{"from": (date, ...)})
