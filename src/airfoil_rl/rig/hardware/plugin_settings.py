"""Settings of a device whose driver a lab has written."""

from typing import Literal

from pydantic import Field, JsonValue

from airfoil_rl.config.section import Section


class Plugin(Section):
    driver: Literal["plugin"]
    name: str = Field(min_length=1)
    """The driver's entry point, in the group `airfoil_rl.sensors` or `airfoil_rl.valves`."""
    device: str | None = Field(None, min_length=1)
    """What it opens, so that two runs cannot share that; by default, the driver's name."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Settings of the driver's own."""
