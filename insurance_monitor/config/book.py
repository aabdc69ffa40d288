"""A book: one portfolio, its pricing model and how it is monitored."""

import tomllib
from datetime import date
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, ValidationError, model_validator

from insurance_monitor.config.bands import BandSettings
from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.config.drift import DriftSettings
from insurance_monitor.config.events import EventSettings
from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.config.models import NEVER_TRAINED, PREMIUM_TIMES, ModelSettings
from insurance_monitor.config.perils import (
    OF_THE_WHOLE_BOOK,
    laid_over,
    premium_counted_once,
    refuse_shared_claims,
)
from insurance_monitor.config.section import Settings
from insurance_monitor.config.tables import ClaimSource, PolicySource
from insurance_monitor.errors import ConfigError
from insurance_monitor.features import PREDICTION
from insurance_monitor.locations import Location

Line = Literal["motor_damage", "motor_bi", "home_water", "home_subsidence", "employers_liability", "other"]
Reason = Annotated[str, Field(min_length=1)]
SettingsT = TypeVar("SettingsT", bound=Settings)


class CheckSettings(Settings):
    """What blocks a run, and the exceptions that someone has answered for."""

    max_set_aside: float = Field(0.05, ge=0, le=1)
    buffer_months: int | None = Field(None, ge=0, le=240)
    accepted_months: dict[Annotated[str, Field(pattern=r"^\d{4}-\d{2}$")], Reason] = {}
    accepted_features: dict[str, Reason] = {}


class StoreSettings(Settings):
    folder: str = "store"
    database: str | None = None
    checkpoints: str | None = None


class AlertSettings(Settings):
    urls_from: str = Field("INSURANCE_MONITOR_ALERT_URLS", pattern=r"^\w+$")


class BookAddress(Settings):
    """As much of a book as is needed to find its store."""

    name: str = Field(pattern=r"^[^\x00-\x1f]+$", max_length=100)
    store: StoreSettings = StoreSettings()


class BookSettings(BookAddress):
    line: Line = "other"
    currency: str = Field("", max_length=4)
    approval: Literal["automatic", "required"] = "automatic"
    target_loss_ratio: float | None = Field(None, ge=0.01, le=2)
    policies: PolicySource
    claims: ClaimSource | None = None
    model: ModelSettings
    earlier_models: list[ModelSettings] = []
    events: list[EventSettings] = []
    checks: CheckSettings = CheckSettings()
    development: DevelopmentSettings = DevelopmentSettings()
    intervals: IntervalSettings = IntervalSettings()
    drift: DriftSettings = DriftSettings()
    bands: BandSettings = BandSettings()
    alerts: AlertSettings = AlertSettings()

    @model_validator(mode="before")
    @classmethod
    def _target_stands_in_for_a_model(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(model := given.get("model", {}), dict):
            return given
        target = given.get("target_loss_ratio")
        if not isinstance(target, int | float) or model.keys() & {"frequency", "severity", "cost"}:
            return given
        return given | {
            "model": {"trained_through": NEVER_TRAINED, **model, "cost": f"{PREMIUM_TIMES}{target:g}"}
        }

    @model_validator(mode="after")
    def _has_claims(self) -> Self:
        if not self.claims and (self.model.needs_amounts or not self.policies.columns.claim_count):
            raise ValueError(
                "[claims] is missing. Only a frequency model whose [policies.columns] maps claim_count can do without"
            )
        return self

    @model_validator(mode="after")
    def _models_are_in_order(self) -> Self:
        for before, after in pairwise(self.models):
            if after.in_force_from is None:
                raise ValueError("every model but the first of [[earlier_models]] needs `in_force_from`")
            if after.in_force_from <= (before.in_force_from or date.min):
                raise ValueError(
                    f"the model in force from {after.in_force_from} is listed after one from "
                    f"{before.in_force_from}. List [[earlier_models]] oldest first, with [model] the newest"
                )
        return self

    @property
    def models(self) -> list[ModelSettings]:
        """Oldest first."""
        return [*self.earlier_models, self.model]

    def as_at(self, day: date) -> Self:
        """Without the models that came into force later."""
        first, *later = self.models
        *earlier, model = first, *(each for each in later if (each.in_force_from or day) <= day)
        return self.model_copy(update={"model": model, "earlier_models": earlier})

    @property
    def prediction_columns(self) -> dict[str, str]:
        """The header of each, by its name in a snapshot. A target's first column takes the target's name."""
        columns = {target: headers[0] for target, headers in self.model.columns.items()}
        named = [header for model in self.models for each in model.columns.values() for header in each]
        others = [each for each in (*named, *self.model.out_of_fold.values()) if each not in columns.values()]
        return columns | {PREDICTION + header: header for header in others}


class PerilsSettings(BookAddress):
    """A book of several perils. Each has the whole settings of a one-peril book."""

    currency: str = ""
    alerts: AlertSettings = AlertSettings()
    perils: dict[str, BookSettings]


def load_book(path: Location) -> BookSettings | PerilsSettings:
    return book_from(_read_toml(path), path.name)


def book_from(document: dict[str, Any], origin: str) -> BookSettings | PerilsSettings:
    if "perils" not in document:
        return validated(BookSettings, document, origin)
    perils = {
        name: validated(BookSettings, own, f"{origin}, for the peril '{name}'")
        for name, own in laid_over(document, origin).items()
    }
    refuse_shared_claims({name: each.claims for name, each in perils.items() if each.claims}, origin)
    policies = premium_counted_once({name: each.policies for name, each in perils.items()}, origin)
    for name, own in perils.items():
        if own.target_loss_ratio and not policies[name].premium_share:
            raise ConfigError(
                f"{origin}: the peril '{name}' has a target_loss_ratio and no premium of its own. Give it a "
                "policies.columns.premium, or a policies.premium_share of the policy's."
            )
        # Bonferroni: the chances of a false alarm add up to no more than the book's.
        drift = own.drift.model_copy(update={"false_alarm_rate": own.drift.false_alarm_rate / len(perils)})
        perils[name] = own.model_copy(update={"drift": drift, "policies": policies[name]})
    return PerilsSettings(**{key: getattr(own, key) for key in OF_THE_WHOLE_BOOK}, perils=perils)


def load_address(path: Location) -> BookAddress:
    """The name and store alone, so that the trail stays readable when the rest no longer loads."""
    document = _read_toml(path)
    return validated(
        BookAddress, {key: document[key] for key in ("name", "store") if key in document}, path.name
    )


def validated(section: type[SettingsT], document: dict[str, Any], origin: str) -> SettingsT:
    """Settings from a document, or one error that lists every problem."""
    try:
        return section.model_validate(document)
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, problem['loc'])) or 'top level'}: "
            + problem["msg"].removeprefix("Value error, ").replace("Field required", "is missing. Add it.")
            for problem in error.errors()
        ]
        raise ConfigError(f"{origin}: " + "\n  ".join(problems)) from None


def _read_toml(path: Location) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"Cannot read the book file {path}: {error.strerror}.") from None
    except UnicodeError:
        raise ConfigError(f"{path.name} is not UTF-8 text. A book is a TOML file saved as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = (
            " Write Windows paths with / or in single quotes."
            if "\\" in str(error) or "hex" in str(error)
            else ""
        )
        raise ConfigError(f"{path.name} is not valid TOML: {error}.{hint}") from None
