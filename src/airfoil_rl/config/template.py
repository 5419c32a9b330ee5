"""A config as a file to edit, with every setting and its meaning."""

from collections.abc import Iterator

from airfoil_rl.config.reference import as_typed, keys_of, meaning
from airfoil_rl.config.section import Section
from airfoil_rl.settings import Config

COMMENT_COLUMN = 32


def commented(config: Config) -> str:
    """Settings that the config leaves at their defaults are commented out."""
    blocks = ("\n".join(_lines(config, key, "")) for key in keys_of(Config))
    return "\n\n".join(blocks) + "\n"


def _lines(section: Section, key: str, indent: str) -> Iterator[str]:
    model, value = type(section), getattr(section, key)
    # A heading at the top may stand with nothing under it.
    is_heading = isinstance(value, Section) and not indent
    start = f"{indent}{'' if key in section.model_fields_set or is_heading else '# '}{key}:"
    comment = meaning(model, key)
    if isinstance(value, Section):
        yield _annotated(start, comment)
        for inner in keys_of(type(value)):
            yield from _lines(value, inner, f"{indent}  ")
    elif isinstance(value, tuple) and value and hasattr(value[0], "driver"):
        yield _annotated(start, comment)
        for device in value:
            inside = f"{indent}    "
            tag, *rest = (
                line for inner in keys_of(type(device)) for line in _lines(device, inner, inside)
            )
            yield from (tag.replace(inside, f"{indent}  - ", 1), *rest)
    elif isinstance(value, tuple) and value and isinstance(value[0], Section):
        yield _annotated(start, comment)
        for item in value:
            yield f"{indent}  - {as_typed(model, key, _given(item))}"
        item_model = type(value[0])
        for inner in keys_of(item_model):
            yield _annotated("", f"{inner}: {meaning(item_model, inner)}")
    else:
        yield _annotated(f"{start} {as_typed(model, key, value)}", comment)


def _given(item: Section) -> dict[str, object]:
    given = item.model_dump(mode="json", exclude_unset=True)
    return {key: given[key] for key in keys_of(type(item)) if key in given}


def _annotated(line: str, comment: str) -> str:
    return f"{line:{COMMENT_COLUMN - 1}} # {comment}" if comment else line
