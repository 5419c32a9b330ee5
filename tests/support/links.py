"""Emulators that keep more of the real path: smbus2, or the firmware under MicroPython."""

import os
import shutil
import socket
import subprocess
import tty
from contextlib import suppress
from pathlib import Path

from airfoil_rl.rig.sim.emulation.emulator import Emulator
from airfoil_rl.rig.sim.emulation.pico import firmware_path
from airfoil_rl.rig.sim.emulation.ports import TcpPort

TESTS = Path(__file__).resolve().parents[1]
BOARD = TESTS / "support/board"
MICROPYTHON = shutil.which("micropython") or shutil.which(
    "micropython", path=TESTS.parent / ".tools/micropython/bin"
)


class BusServer(TcpPort):
    """The other end of board/machine.py."""

    def __init__(self, bus):
        super().__init__(bus.faults, (), 0)
        self.bus = bus
        self.transfers = []

    def converse(self, client: socket.socket):
        while self.plugged_in:
            with suppress(TimeoutError):
                if not (request := client.recv(256)):
                    return
                client.sendall(self.carry_out(request[0], request[1], request[2:]))

    def carry_out(self, address, read_size, data):
        self.transfers.append((address, read_size or data))
        try:
            if read_size:
                return b"\0" + self.bus.readfrom(address, read_size)
            self.bus.writeto(address, data)
        except OSError as error:
            return bytes([error.errno])
        return b"\0"


class LinuxI2cEmulator(Emulator):
    """A process with `environment` finds the chips on its own I2C bus."""

    def _serve_chips(self, bus, path):
        self.server = BusServer(bus)
        self._start(self.server)
        self.environment = {
            "MODELLED_BUS_PORT": str(self.server.number),
            "PYTHONPATH": os.pathsep.join(map(str, (BOARD, TESTS))),
        }
        return {"bus": 100 + self.server.number % 100}


class FirmwareEmulator(LinuxI2cEmulator):
    """drivers/bridge/main.py itself, under real MicroPython, on a pseudo-terminal."""

    def _serve_chips(self, bus, path):
        super()._serve_chips(bus, path)
        self.line, self.terminal = os.openpty()
        for end in (self.line, self.terminal):
            self._stack.callback(os.close, end)
        tty.setraw(self.terminal)
        path.symlink_to(os.ttyname(self.terminal))
        self.boot()
        return {"bridge": str(path)}

    def boot(self, **environment):
        self.firmware = subprocess.Popen(
            [MICROPYTHON, "-c", f"import machine; execfile({str(firmware_path())!r})"],
            stdin=self.line,
            stdout=self.line,
            env={**self.environment, "MICROPYPATH": str(BOARD), **environment},
        )
        self._stack.callback(self.firmware.wait)
        self._stack.callback(self.firmware.kill)


LINKS = {
    "tcp": (Emulator, "tcp"),
    "rtu": (Emulator, "rtu"),
    "bridge": (Emulator, "bridge"),
    "i2c": (LinuxI2cEmulator, "bridge"),
    "firmware": (FirmwareEmulator, "bridge"),
}
