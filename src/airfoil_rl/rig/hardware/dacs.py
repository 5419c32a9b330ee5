"""The MCP4725 and GP8403 DACs, on any I2C bus."""

import time
from abc import abstractmethod

from airfoil_rl.errors import DeviceError
from airfoil_rl.rig.hardware.actuator_settings import Gp8403Valve, Mcp4725Valve
from airfoil_rl.rig.hardware.devices import Finding, Valve
from airfoil_rl.rig.hardware.i2c import Bus, Transfer

TOP_CODE = 4095
EEPROM_WRITE_S = 0.05
RESERVED_ADDRESS = 0x03


class I2cDac(Valve):
    def __init__(self, settings: Mcp4725Valve | Gp8403Valve, bus: Bus) -> None:
        self.name = f"the {settings.driver.upper()} at {settings.address:#04x} on {bus.place}"
        self._address = settings.address
        self._bus = bus

    @abstractmethod
    def commands(self, volts: float) -> list[bytes]:
        """The writes that set this output."""

    def start(self) -> None:
        self.wire_s = self._bus.wire_s(self._writes(0))
        self.speed_fix = self._bus.speed_fix

    def write(self, volts: float) -> None:
        self._run(self._writes(volts))

    def reads_back_open(self) -> bool | None:
        # With SDA held low, every transfer can seem acknowledged, and every read gives zeros.
        if self._bus.run([Transfer(RESERVED_ADDRESS, read_size=1)]) != [None]:
            raise DeviceError("SDA is held low, so no answer counts; power the I2C devices again")
        return None

    def _writes(self, volts: float) -> list[Transfer]:
        return [Transfer(self._address, command) for command in self.commands(volts)]

    def _run(self, transfers: list[Transfer]) -> bytes:
        results = self._bus.run(transfers)
        if None in results:
            raise DeviceError("it does not answer; check its power, wiring and address")
        return results[-1] or b""


class Mcp4725(I2cDac):
    def __init__(self, settings: Mcp4725Valve, bus: Bus) -> None:
        super().__init__(settings, bus)
        self._volts_per_code = settings.supply_volts / (TOP_CODE + 1)

    def commands(self, volts: float) -> list[bytes]:
        # Bits above the code would select power-down or another command.
        return [min(round(volts / self._volts_per_code), TOP_CODE).to_bytes(2)]

    def reads_back_open(self) -> bool:
        super().reads_back_open()
        return self._codes()[0] != 0

    def inspect(self) -> list[Finding]:
        if not (stored := self._codes()[1]):
            return [self._bus.watchdog]
        text = (
            f"The MCP4725 powers up at {stored * self._volts_per_code:.2f} V, which can open the "
            "valve. Store 0 V once: airfoil-rl check --config FILE --store-safe-power-on"
        )
        return [Finding("warning", text), self._bus.watchdog]

    def store_safe_power_on(self) -> None:
        if self._codes()[1]:
            self._run([Transfer(self._address, b"\x60\0\0")])
            time.sleep(EEPROM_WRITE_S)
            if self._codes()[1]:
                raise DeviceError("its EEPROM did not take 0 V")

    def _codes(self) -> tuple[int, int]:
        """The present code, and the one stored for power-on."""
        state = self._run([Transfer(self._address, read_size=5)])
        return int.from_bytes(state[1:3]) >> 4, int.from_bytes(state[3:]) & TOP_CODE


class Gp8403(I2cDac):
    def __init__(self, settings: Gp8403Valve, bus: Bus) -> None:
        super().__init__(settings, bus)
        self._settings = settings

    def commands(self, volts: float) -> list[bytes]:
        range_volts = self._settings.range_volts
        code = min(round(volts / range_volts * TOP_CODE), TOP_CODE)
        return [
            # The range goes with every command, since a power dip may reset it.
            b"\x01\x00" if range_volts == 5 else b"\x01\x11",
            bytes([2 + 2 * self._settings.channel]) + (code << 4).to_bytes(2, "little"),
        ]

    def inspect(self) -> list[Finding]:
        text = "The GP8403 cannot be read back. Check once with a meter that it powers up at 0 V."
        return [Finding("note", text), self._bus.watchdog]
