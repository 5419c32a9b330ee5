"""Devices whose drivers a lab has written, found by their entry points."""

import json
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, JsonValue

from airfoil_rl.config.installed import load_plugin
from airfoil_rl.errors import ConfigError, RigError
from airfoil_rl.rig.hardware.device_settings import DeviceSettings
from airfoil_rl.rig.hardware.devices import Output, Sensors
from airfoil_rl.rig.hardware.links import canonical_path
from airfoil_rl.rig.hardware.output_settings import OutputSettings
from airfoil_rl.rig.hardware.sensor_settings import SensorSettings
from airfoil_rl.task.channels import VALVE

if TYPE_CHECKING:
    from airfoil_rl.rig.hardware.connections import Connections


class PluginSettings(DeviceSettings):
    driver: Literal["plugin"]
    name: str = Field(min_length=1)
    """The driver's entry point, in the group `airfoil_rl.sensors`."""
    device: str | None = Field(None, min_length=1)
    """What it opens, so that two runs cannot share that; by default, the driver's name."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Settings of the driver's own."""

    @property
    def entry_point(self) -> str:
        return self.name

    @property
    def link_name(self) -> str:
        return canonical_path(self.device or self.entry_point)

    def _load(self, group: str) -> Any:
        try:
            device = load_plugin(group, self.entry_point)(**self.options)
        except ConfigError as error:
            raise RigError(str(error)) from error
        except Exception as error:  # A lab's code may raise anything.
            raise RigError(f"The driver '{self.entry_point}' failed to open: {error!r}") from error
        device.name = getattr(device, "name", f"the {self.entry_point} device")
        return device


class PluginSensors(PluginSettings, SensorSettings):
    """Sensors with a lab's own driver, which reads the taps, the signals, then the pitot."""

    def open(self, connections: "Connections") -> Sensors:
        sensors: Sensors = self._load("airfoil_rl.sensors")
        return sensors


class PluginOutput(PluginSettings, OutputSettings):
    """An output with a lab's own driver."""

    name: str = Field(min_length=1)
    """The actuator's name. Under `valve`, it may be the entry point, in place of `plugin`."""
    plugin: str | None = Field(None, min_length=1)
    """The driver's entry point, in the group `airfoil_rl.valves`."""

    def open(self, connections: "Connections") -> Output:
        output: Output = self._load("airfoil_rl.valves")
        return output

    @property
    def entry_point(self) -> str:
        return self.plugin or self.name

    @property
    def actuator_name(self) -> str:
        return self.name if self.plugin else VALVE

    def places(self) -> set[Hashable]:
        return {(self.link_name, self.entry_point, json.dumps(self.options, sort_keys=True))}
