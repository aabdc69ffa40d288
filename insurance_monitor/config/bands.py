"""The ``[bands]`` section: how features are grouped against claim frequency."""

from pydantic import Field, field_validator

from insurance_monitor.config.section import Settings


class BandSettings(Settings):
    """Limits on each feature's bands. The band for missing values is exempt from both.

    Attributes:
        min_share: The least share of exposure in a band.
        max_bands: The most bands in a feature.
        orders: The levels of each ordinal feature, in order. Only neighbours may share a band.
    """

    min_share: float = Field(0.02, gt=0, le=0.5)
    max_bands: int = Field(5, ge=2, le=20)
    orders: dict[str, list[str]] = {}

    @field_validator("orders")
    @classmethod
    def _lists_each_level_once(cls, orders: dict[str, list[str]]) -> dict[str, list[str]]:
        for feature, levels in orders.items():
            if len(set(levels)) < max(len(levels), 2):
                raise ValueError(f"the order of '{feature}' must list two or more levels, each once")
        return orders
