"""A DAC of a LabJack T4 or T7, guarded by the LabJack's own watchdog."""

import time

from airfoil_rl.errors import DeviceError
from airfoil_rl.rig.hardware.actuator_settings import LabJackValve, ModbusValve
from airfoil_rl.rig.hardware.devices import Finding
from airfoil_rl.rig.hardware.modbus import RegisterValve, Unit
from airfoil_rl.rig.hardware.modbus_requests import READ_HOLDING, Request

DAC = (1000, 1002)
TEST, TEST_VALUE = 55100, 0x00112233
WATCHDOG_ENABLE = 61600
WATCHDOG_ADVANCED = 61602
WATCHDOG_TIMEOUT_S = 61604
WATCHDOG_STRICT_ENABLE = 61610
WATCHDOG_STRICT_KEY = 61612
WATCHDOG_STRICT_CLEAR = 61614
WATCHDOG_RESET_ENABLE = 61620
WATCHDOG_DAC_ENABLE = (61640, 61650)
WATCHDOG_DAC_VOLTS = (61642, 61652)
KEY = 0x00A1_F011
FEED_EVERY_S = 0.2


def dac_register(settings: LabJackValve) -> ModbusValve:
    return ModbusValve(
        driver="modbus",
        link=settings.link,
        address=DAC[settings.dac],
        encoding="float32",
        counts_per_volt=1,
    )


class LabJackDac(RegisterValve):
    """In strict mode only our key feeds the watchdog, so another program's polling cannot."""

    def __init__(self, settings: LabJackValve, unit: Unit) -> None:
        super().__init__(dac_register(settings), unit)
        self.name = f"the LabJack's DAC{settings.dac} at {unit.place}"
        self._watchdog_s = settings.watchdog_s
        self._armed = {
            WATCHDOG_ADVANCED: 0,  # Else a timeout can restore the power-up voltage.
            WATCHDOG_TIMEOUT_S: settings.watchdog_s,
            WATCHDOG_STRICT_ENABLE: 1,
            WATCHDOG_STRICT_KEY: KEY,
            WATCHDOG_RESET_ENABLE: 0,
            WATCHDOG_DAC_ENABLE[settings.dac]: 1,
            WATCHDOG_DAC_VOLTS[settings.dac]: 0,  # The float 0.0 has the same bits.
            WATCHDOG_ENABLE: 1,
        }
        self._feed_at = float("inf")

    def start(self) -> None:
        if self._get(TEST) != TEST_VALUE:
            raise DeviceError(f"register {TEST} shows that this is no LabJack T-series device")
        if not self._is_armed():  # These settings live in flash, so write them only once.
            self._set(WATCHDOG_ENABLE, 0)
            for address, value in self._armed.items():
                self._set(address, value)
            if not self._is_armed():
                raise DeviceError("its watchdog did not keep the settings that arm it")
        self._feed_at = 0

    def write(self, volts: float) -> None:
        super().write(volts)
        if (now := time.monotonic()) >= self._feed_at:
            self._set(WATCHDOG_STRICT_CLEAR, KEY)
            self._feed_at = now + FEED_EVERY_S

    def inspect(self) -> list[Finding]:
        if not self._is_armed():
            return [Finding("error", "Another program has changed the LabJack's watchdog.")]
        text = f"The LabJack's strict watchdog sets 0 V after {self._watchdog_s} s of no commands."
        return [Finding("note", text)]

    def _is_armed(self) -> bool:
        return all(self._get(address) == value for address, value in self._armed.items())

    def _get(self, address: int) -> int:
        high, low = self._unit.ask(Request.read(READ_HOLDING, address, 2))
        return high << 16 | low

    def _set(self, address: int, value: int) -> None:
        self._unit.ask(Request.write(address, [value >> 16, value & 0xFFFF]))
