"""What every section of a book file has in common."""

from collections.abc import Callable
from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator, model_validator

from insurance_monitor.locations import url_fault


class Settings(BaseModel):
    """Frozen settings that refuse an unknown key and suggest the one that was meant."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        """Along with any other problems, so that all can be mended at once."""
        known = list(cls.model_fields)
        unknown = [key for key in given if key not in known] if isinstance(given, dict) else []
        if not unknown:
            return validate(given)
        messages = [f"unknown key '{key}'. {suggest(key, known)}" for key in unknown]
        problems: list[Any] = [
            {"type": "value_error", "input": None, "ctx": {"error": each}} for each in messages
        ]
        try:
            validate({key: value for key, value in given.items() if key in known})
        except ValidationError as error:
            problems += error.errors()
        raise ValidationError.from_exception_data(cls.__name__, problems, hide_input=True)

    @field_validator("*")
    @classmethod
    def _refuse_credentials_in_urls(cls, given: Any) -> Any:
        for each in given if isinstance(given, list) else [given]:
            if isinstance(each, str) and (fault := url_fault(each)):
                raise ValueError(fault)
        return given


def suggest(name: str, known: list[str]) -> str:
    """The nearest known name as a question, or the list when none is near."""
    by_lower_case = {choice.lower(): choice for choice in known}
    if nearest := get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    return f"Choose from: {', '.join(known[:40])}."
