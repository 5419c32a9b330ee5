"""The base of every settings section."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError


def _distinct(taps: tuple[float, ...]) -> tuple[float, ...]:
    if len(set(taps)) < len(taps):
        raise ValueError("a tap is listed twice")
    return taps


ChordPosition = Annotated[float, Field(ge=0, le=1)]
TapPositions = Annotated[tuple[ChordPosition, ...], Field(max_length=64), AfterValidator(_distinct)]


class Section(BaseModel):
    """Immutable, finite and closed to unknown keys. Field docstrings become the reference."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key, value in given.items():
            field = cls.model_fields.get(key)
            if field is None:
                raise key_error(key, f"unknown key; {suggest(str(key), cls.model_fields)}")
            # pydantic would read true as the number 1.
            if isinstance(value, bool) and field.annotation not in (bool, bool | None):
                raise key_error(key, f"{str(value).lower()} is not a valid value here")
        return given


def key_error(key: str, problem: str) -> PydanticCustomError:
    """For validators: a problem that belongs to one (dotted) key inside the section."""
    return PydanticCustomError("key", "{problem}", {"key": key, "problem": problem})


def suggest(name: str, valid: Iterable[str]) -> str:
    names = list(valid)
    completions = [other for other in names if other.startswith(f"{name.lower()}_")]
    nearest = get_close_matches(name.lower(), completions or names, n=1, cutoff=0)
    return f"the nearest valid name is '{nearest[0]}'" if nearest else "none is valid here"


def default_kind(kind: str) -> BeforeValidator:
    """For a union on `kind`: the member meant when the file names none."""
    return BeforeValidator(lambda given: {"kind": kind, **given} if type(given) is dict else given)
