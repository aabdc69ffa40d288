"""The ``[drift]`` section: how large and how certain a movement must be to alert."""

from datetime import date

from pydantic import Field

from insurance_monitor.config.section import Settings


class DriftSettings(Settings):
    """Each materiality is a share: 0.05 is 5%.

    Attributes:
        materiality: The least error in the whole book's frequency, severity or cost that alerts.
        segment_materiality: The same for one segment, against the book.
        mix_materiality: The least change in the odds that a new policy falls in a group.
        false_alarm_rate: The chance that a stable book sees any drift alert in a year.
        confirmed_through: Large changes that began by this day are known to be real and lasting.
        event_load: The long-run cost of events, as a share of ordinary claims. By default it is measured.
    """

    materiality: float = Field(0.05, gt=0, lt=1)
    segment_materiality: float = Field(0.10, gt=0, lt=1)
    mix_materiality: float = Field(0.10, gt=0, le=10)
    false_alarm_rate: float = Field(0.035, gt=0, le=0.5)
    confirmed_through: date | None = None
    event_load: float | None = Field(None, ge=0, le=10)
