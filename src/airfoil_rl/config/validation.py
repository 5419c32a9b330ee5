"""Turns pydantic's findings into messages that name the file, the key and the fix."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from airfoil_rl.config.section import suggest
from airfoil_rl.config.yaml_text import Document, KeyPath
from airfoil_rl.errors import ConfigError

Model = TypeVar("Model", bound=BaseModel)
Origins = dict[KeyPath, str]
"""Where each key was written. The empty path names the whole."""

MAX_PROBLEMS_SHOWN = 10


def origins_in(document: Document, name: object) -> Origins:
    return {(): str(name)} | {key: f"{name}, line {line}" for key, line in document.lines.items()}


def validated(model: type[Model], data: Any, origins: Origins) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        findings = error.errors()
        # A list whose item was refused is reported as too short as well.
        findings = [each for each in findings if each["type"] != "too_short"] or findings
        lines = dict.fromkeys(_explain(finding, data, origins) for finding in findings)
        raise ConfigError("\n".join(list(lines)[:MAX_PROBLEMS_SHOWN])) from None


def _explain(finding: ErrorDetails, data: Any, origins: Origins) -> str:
    key = _written_path(finding["loc"], data)
    context = finding.get("ctx", {})
    if finding["type"] == "missing":
        key += (str(finding["loc"][-1]),)
    elif finding["type"] == "key":
        key += tuple(str(context["key"]).split("."))
    elif "discriminator" in context:
        key += (context["discriminator"].strip("'"),)
    known = next(key[:length] for length in range(len(key), -1, -1) if key[:length] in origins)
    problem = _WORDINGS.get(finding["type"], _as_pydantic_says)(finding, context)
    match finding["loc"]:
        # The slip may be a forgotten `kind`, rather than the key.
        case ("rig" | "reward" | "agent" as section, kind) if (
            problem.startswith("unknown key") and kind not in key
        ):
            problem += f" ({section}.kind is {kind})"
    return ": ".join(part for part in (origins[known], ".".join(key), problem) if part)


def _written_path(location: tuple[int | str, ...], data: Any) -> KeyPath:
    """Drop the names of union members, which pydantic mixes in with the keys."""
    path = []
    for part in location:
        in_list = isinstance(data, list | tuple) and isinstance(part, int)
        if in_list or (isinstance(data, dict) and part in data):
            path.append(str(part))
            data = data[part]
    return tuple(path)


def _as_pydantic_says(finding: ErrorDetails, context: dict[str, Any]) -> str:
    given = "an empty value" if finding["input"] is None else f"{finding['input']!r:.60}"
    return f"{finding['msg'].removeprefix('Input ')}, not {given}"


def _unknown_choice(given: object, choices: str) -> str:
    names = re.findall(r"'([^']*)'", choices)
    nearest = f"; {suggest(str(given), names)}" if len(names) > 1 else ""
    return f"should be {choices}, not {given!r:.60}{nearest}"


def _not_a_list(finding: ErrorDetails, context: dict[str, Any]) -> str:
    given = finding["input"]
    if isinstance(given, dict) and given and all(str(key).isdigit() for key in given):
        return "has no such entry; entries count from 0, and a new one needs the whole list"
    return "should be a list, such as [a, b]"


_Wording = Callable[[ErrorDetails, dict[str, Any]], str]
_WORDINGS: dict[str, _Wording] = {
    "key": lambda _, context: context["problem"],
    "value_error": lambda _, context: str(context["error"]),
    "literal_error": lambda found, context: _unknown_choice(found["input"], context["expected"]),
    "union_tag_invalid": lambda _, context: _unknown_choice(
        context["tag"], context["expected_tags"]
    ),
    **dict.fromkeys(("missing", "union_tag_not_found"), lambda *_: "is required"),
    **dict.fromkeys(("tuple_type", "list_type"), _not_a_list),
    **dict.fromkeys(
        ("model_type", "model_attributes_type", "dict_type"),
        lambda *_: "should be a section of `key: value` lines",
    ),
}
