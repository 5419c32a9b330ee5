"""The devices that are emulated for a config that names none."""

from typing import Any, Literal

from airfoil_rl.errors import ConfigError
from airfoil_rl.rig.hardware.part_numbers import FAMILIES, PA_PER_INH2O
from airfoil_rl.rig.hardware.sensor_settings import MAX_TAPS
from airfoil_rl.rig.hardware.settings import HardwareSettings
from airfoil_rl.settings import Config

Protocol = Literal["tcp", "rtu", "bridge"]
STRONGEST_SUCTION_CP = 2


def stand_in(config: Config, protocol: Protocol, pitot: bool = False) -> HardwareSettings:
    """Over `rtu`, only the valve is on the serial link: at 100 Hz it has room for no more."""
    taps = config.channels.taps
    if len(taps) + pitot > (most := 24 if protocol == "bridge" else MAX_TAPS):
        raise ConfigError(f"At most {most} sensors can be emulated over {protocol}")
    count = len(taps) + pitot
    sensors, valve, channels = _chips(config, count) if protocol == "bridge" else _registers(count)
    if protocol == "rtu":
        valve["link"] = {"serial": "emulated"}
    sensors["taps"] = [{"x_over_c": tap, **each} for tap, each in zip(taps, channels, strict=False)]
    sensors["pitot"] = channels[-1] if pitot else None
    return HardwareSettings.model_validate(
        {"calibration": "none", "sensors": sensors, "valve": valve}
    )


def _registers(count: int) -> tuple[dict[str, Any], dict[str, Any], list[dict[str, Any]]]:
    modbus = {"driver": "modbus", "link": {"host": "127.0.0.1"}}
    sensors = {**modbus, "encoding": "float32"}
    valve = {**modbus, "address": 0, "encoding": "uint16", "counts_per_volt": 1000}
    return sensors, valve, [{"address": 2 * index} for index in range(count)]


def _chips(
    config: Config, count: int
) -> tuple[dict[str, Any], dict[str, Any], list[dict[str, Any]]]:
    needed = STRONGEST_SUCTION_CP * config.flow.q_pa / PA_PER_INH2O
    size = next((size for size in FAMILIES["4515"][1] if size >= needed), 30)
    parts = [f"MS4515DO-DS3A{interface}{size:03}DP" for interface in "IJK"]
    link = {"bridge": "emulated"}
    sensors = {"driver": "ms4515do", "link": link, "part": parts[0]}
    valve: dict[str, Any] = {"driver": "mcp4725", "link": link, "supply_volts": 5}
    if config.limits.max_volts > 5:
        valve = {"driver": "gp8403", "link": link, "range_volts": 10}
    channels = [
        {"mux_channel": index % 8, "part": parts[index // 8] if index >= 8 else None}
        for index in range(count)
    ]
    return sensors, valve, channels
