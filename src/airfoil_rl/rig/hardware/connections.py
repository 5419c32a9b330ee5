"""The open links of a rig. Devices that name the same link share it."""

from airfoil_rl.rig.hardware.bridge import BridgeBus
from airfoil_rl.rig.hardware.i2c import Bus
from airfoil_rl.rig.hardware.links import BridgeLink, BusLink, RtuLink, TcpLink
from airfoil_rl.rig.hardware.linux_bus import LinuxBus
from airfoil_rl.rig.hardware.modbus_requests import Request
from airfoil_rl.rig.hardware.modbus_rtu import RtuConnection
from airfoil_rl.rig.hardware.modbus_tcp import TcpConnection


class ModbusUnit:
    """One Modbus device on a connection that others may share."""

    def __init__(self, connection: TcpConnection | RtuConnection, link: TcpLink | RtuLink) -> None:
        self.connection = connection
        self.place = f"{link.serial if isinstance(link, RtuLink) else link.name} (unit {link.unit})"
        self._link = link

    def ask(self, request: Request) -> tuple[int, ...]:
        reply = self.connection.exchange(self._link.unit, request, self._link.timeout_s)
        return request.words_in(reply)


class Connections:
    """Each opens on first use."""

    def __init__(self) -> None:
        self._modbus: dict[str, TcpConnection | RtuConnection] = {}
        self._buses: dict[str, Bus] = {}

    def unit(self, link: TcpLink | RtuLink) -> ModbusUnit:
        if link.name not in self._modbus:
            self._modbus[link.name] = (
                TcpConnection(link) if isinstance(link, TcpLink) else RtuConnection(link)
            )
        return ModbusUnit(self._modbus[link.name], link)

    def bus(self, link: BusLink | BridgeLink) -> Bus:
        if link.name not in self._buses:
            self._buses[link.name] = (
                LinuxBus(link) if isinstance(link, BusLink) else BridgeBus(link)
            )
        return self._buses[link.name]

    def close(self) -> None:
        for group in (self._modbus, self._buses):
            for each in group.values():
                each.close()
