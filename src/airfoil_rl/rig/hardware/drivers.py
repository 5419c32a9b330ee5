"""Choosing the driver for a section of the settings, and the link under it."""

from typing import Any

from airfoil_rl.config.installed import load_plugin
from airfoil_rl.errors import ConfigError, RigError
from airfoil_rl.rig.hardware.actuator_settings import (
    Gp8403Valve,
    LabJackValve,
    Mcp4725Valve,
    ModbusValve,
    ValveSettings,
)
from airfoil_rl.rig.hardware.bridge import BridgeBus
from airfoil_rl.rig.hardware.dacs import Gp8403, Mcp4725
from airfoil_rl.rig.hardware.devices import Device, Sensors, Valve
from airfoil_rl.rig.hardware.i2c import Bus, LinuxBus
from airfoil_rl.rig.hardware.labjack import LabJackDac
from airfoil_rl.rig.hardware.links import BridgeLink, BusLink, RtuLink, TcpLink
from airfoil_rl.rig.hardware.modbus import RegisterSensors, RegisterValve, Unit
from airfoil_rl.rig.hardware.modbus_rtu import RtuConnection
from airfoil_rl.rig.hardware.modbus_tcp import TcpConnection
from airfoil_rl.rig.hardware.ms4515do import Ms4515doSensors
from airfoil_rl.rig.hardware.plugin_settings import Plugin
from airfoil_rl.rig.hardware.sensor_settings import ChipSensors, ModbusSensors, SensorSettings


class Drivers:
    """Makes drivers, which share a link if they name the same one. Links open on first use."""

    def __init__(self) -> None:
        self._connections: dict[str, TcpConnection | RtuConnection] = {}
        self._buses: dict[str, Bus] = {}
        self._plugins: list[Device] = []

    def sensors(self, settings: SensorSettings) -> Sensors:
        match settings:
            case ModbusSensors():
                return RegisterSensors(settings, self._unit(settings.link))
            case ChipSensors():
                return Ms4515doSensors(settings, self._bus(settings.link))
        sensors: Sensors = self._plugin("airfoil_rl.sensors", settings)
        return sensors

    def valve(self, settings: ValveSettings) -> Valve:
        match settings:
            case ModbusValve():
                return RegisterValve(settings, self._unit(settings.link))
            case LabJackValve():
                return LabJackDac(settings, self._unit(settings.link))
            case Mcp4725Valve():
                return Mcp4725(settings, self._bus(settings.link))
            case Gp8403Valve():
                return Gp8403(settings, self._bus(settings.link))
        valve: Valve = self._plugin("airfoil_rl.valves", settings)
        return valve

    def close(self) -> None:
        for group in (self._connections.values(), self._buses.values(), self._plugins):
            for each in group:
                each.close()
        self._plugins.clear()

    def _unit(self, link: TcpLink | RtuLink) -> Unit:
        if link.name not in self._connections:
            self._connections[link.name] = (
                TcpConnection(link) if isinstance(link, TcpLink) else RtuConnection(link)
            )
        return Unit(self._connections[link.name], link)

    def _bus(self, link: BusLink | BridgeLink) -> Bus:
        if link.name not in self._buses:
            self._buses[link.name] = (
                LinuxBus(link) if isinstance(link, BusLink) else BridgeBus(link)
            )
        return self._buses[link.name]

    def _plugin(self, group: str, settings: Plugin) -> Any:
        try:
            device = load_plugin(group, settings.name)(**settings.options)
        except ConfigError as error:
            raise RigError(str(error)) from error
        except Exception as error:  # A lab's code may raise anything.
            raise RigError(f"The driver '{settings.name}' failed to open: {error!r}") from error
        device.name = getattr(device, "name", f"the {settings.name} device")
        self._plugins.append(device)
        return device
