"""What the settings models say about themselves, and the reference page made from that."""

import ast
import inspect
import json
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any, get_args, get_origin

from pydantic_core import to_jsonable_python

from airfoil_rl.config.section import Section
from airfoil_rl.config.yaml_text import dump_yaml
from airfoil_rl.settings import Config

TAGS = ("kind", "driver")
MARKER = "<!-- scripts/config-reference writes everything below this line. -->"
_TYPE_WORDS = {"boolean": "`true` or `false`", "null": "`null`", "string": "text"}
_BOUND_SIGNS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def meaning(model: type[Section], key: str) -> str:
    """The field's docstring, or else that of the one section that it holds or selects."""
    for base in model.__mro__:
        if issubclass(base, Section) and (text := _field_docstrings(base).get(key)):
            return text
    if key in TAGS:
        return summary(model)
    held = sections_in(model.model_fields[key].annotation)
    if not held:
        return ""
    tags = [tag for tag in TAGS if tag in held[0].model_fields]
    return f"Its `{tags[0]}` decides which keys it has." if tags else summary(held[0])


def summary(model: type[Section]) -> str:
    return " ".join((model.__doc__ or "").partition("\n\n")[0].split())


def sections_in(annotation: Any) -> list[type[Section]]:
    if inspect.isclass(annotation) and issubclass(annotation, Section):
        return [annotation]
    return [section for part in get_args(annotation) for section in sections_in(part)]


def keys_of(model: type[Section]) -> list[str]:
    """The key that selects the section, then the required ones, then the rest."""
    fields = model.model_fields
    return sorted(fields, key=lambda key: (key not in TAGS, not fields[key].is_required()))


def as_typed(model: type[Section], key: str, value: Any) -> str:
    """A value as one line of YAML."""
    if isinstance(value, int) and "I2C address" in meaning(model, key):
        return hex(value)
    return _flow_style(to_jsonable_python(value))


def with_reference(page: str) -> str:
    """The page down to its marker, then a table for every section."""
    places: dict[type[Section], list[str]] = {}
    for model, path in _walk(Config, ""):
        places.setdefault(model, []).append(path)
    tables = [_table(model, list(dict.fromkeys(paths))) for model, paths in places.items()]
    return "\n\n".join([page.partition(MARKER)[0] + MARKER, *tables]) + "\n"


@cache
def _field_docstrings(model: type[Section]) -> dict[str, str]:
    # pydantic can collect these itself, but at import, which every command would pay for.
    definition = ast.parse(inspect.getsource(model)).body[0]
    assert isinstance(definition, ast.ClassDef)
    docstrings = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                docstrings[key] = " ".join(text.split())
    return docstrings


def _flow_style(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flow_style(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow_style, value))}]"
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    # A list's item is quoted wherever a comma or bracket would mislead.
    item = dump_yaml([value]).strip()[1:-1]
    return json.dumps(value, ensure_ascii=False) if "\n" in item else item


def _walk(model: type[Section], path: str) -> Iterator[tuple[type[Section], str]]:
    yield model, path
    for key, field in model.model_fields.items():
        brackets = "[]" if get_origin(field.annotation) is tuple else ""
        for section in sections_in(field.annotation):
            yield from _walk(section, f"{path}.{key}{brackets}".lstrip("."))


def _table(model: type[Section], paths: list[str]) -> str:
    level = "###" if "." in paths[0] else "##"
    heading = ", ".join(f"`{path}`" for path in paths if path) or "Top level"
    tags = [f"`{key}: {_tag(model, key)}`" for key in TAGS if key in model.model_fields]
    if paths[0].endswith(".link"):
        tags = [f"`{keys_of(model)[0]}`"]
    lines = [" with ".join([f"{level} {heading}", *tags]), "", summary(model), ""]
    lines += ["| Key | Default | Allowed | Meaning |", "|---|---|---|---|"]
    schemas = model.model_json_schema()["properties"]
    for key in keys_of(model):
        if key not in TAGS:
            cells = (f"`{key}`", _default(model, key), _allowed(schemas[key]), meaning(model, key))
            lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines)


def _tag(model: type[Section], key: str) -> str:
    return " or ".join(get_args(model.model_fields[key].annotation))


def _default(model: type[Section], key: str) -> str:
    field = model.model_fields[key]
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    if isinstance(default, Section):
        return "".join(f"`{tag}: {getattr(default, tag)}`" for tag in TAGS if hasattr(default, tag))
    return f"`{as_typed(model, key, default)}`"


def _allowed(schema: dict[str, Any]) -> str:
    """A JSON schema in a few words."""
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(dict.fromkeys(map(_allowed, options)))
    if values := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return " or ".join(f"`{_flow_style(value)}`" for value in values)
    kind = schema.get("type", "object")
    if kind == "array":
        most = f"up to {schema['maxItems']:,}" if "maxItems" in schema else "any length"
        return f"list ({most}): {_allowed(schema.get('items', {}))}"
    if kind in ("number", "integer"):
        bounds = (
            f"{sign} {schema[key]:,.12g}" for key, sign in _BOUND_SIGNS.items() if key in schema
        )
        return f"{kind} {', '.join(bounds)}".strip()
    return "a path" if schema.get("format") == "path" else _TYPE_WORDS.get(kind, "section")
