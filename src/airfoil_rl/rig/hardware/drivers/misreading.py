"""Which setting of a Modbus sensor would turn a pressure that cannot be right into a usual one."""

import math
from typing import TYPE_CHECKING

from airfoil_rl.rig.hardware.drivers.part_numbers import PA_PER_INH2O
from airfoil_rl.rig.hardware.sensor_settings import Input, TapInput
from airfoil_rl.task.flow import Flow

if TYPE_CHECKING:
    from airfoil_rl.rig.hardware.drivers.modbus_sensors import ModbusSensors

# With the valve shut: the usual size of Cp, and the factor by which a true one may differ.
TAP_CP, PITOT_CP = (0.6, 2.6), (1.0, 1.35)
PA_PER_UNIT = {"mbar": 100, "inH2O": PA_PER_INH2O, "kPa": 1000, "psi": 6894.76}
FACTORS = (10, *PA_PER_UNIT.values(), 0.1, 0.01, 0.001)


def misreading(sensors: "ModbusSensors", pressure: Input, cp: float, flow: Flow) -> str:
    """A sentence with the change that would make this Cp usual, if any."""
    if not (cp and math.isfinite(cp)):
        return ""
    usual_cp, leeway = TAP_CP if isinstance(pressure, TapInput) else PITOT_CP

    def misfit(other_cp: float) -> float:
        return abs(math.log(abs(other_cp) / usual_cp, leeway)) if other_cp else math.inf

    if misfit(cp) < 1:
        return ""
    for other_cp, change in _other_formats(sensors, pressure.sign, cp, flow.q_pa):
        if misfit(other_cp) < 1:
            return f"It would be Cp {other_cp:+.2f} with {change} in rig.sensors."
    factors = sorted(FACTORS, key=lambda factor: misfit(cp * factor))
    if scales := [_scale(sensors, factor) for factor in factors if misfit(cp * factor) < 1]:
        text = f"It would be Cp {cp * factors[0]:+.2f} with {', or '.join(scales)} in rig.sensors."
        return text + " Or the wind is far from flow.speed_mps." * (0.1 <= factors[0] <= 10)
    return ""


def _other_formats(
    sensors: "ModbusSensors", sign: int, cp: float, q_pa: float
) -> list[tuple[float, str]]:
    if sensors.encoding == "float32":
        return []
    cp_per_count = sign * sensors.pa_per_count / q_pa
    span = 2 ** (16 * sensors.width)
    span_cp = span * cp_per_count
    if sensors.encoding.startswith("u"):
        found = [(cp - span_cp, f"`encoding: {sensors.encoding[1:]}`")]
        centred_cp = cp - span_cp / 2
    else:
        found = [(cp + span_cp, f"`encoding: u{sensors.encoding}`")]
        centred_cp = cp - math.copysign(span_cp / 2, cp)
    if not sensors.zero_counts:
        unsigned = "" if sensors.encoding.startswith("u") else f"{found[0][1]} and "
        found.append((centred_cp, f"{unsigned}`zero_counts: {span // 2}`"))
    if sensors.width > 1:  # Swapping the words of a small number multiplies it by about 2**16.
        found.append((cp / 2**16, f"`word_order: {sensors.other_word_order}`"))
    return found


def _scale(sensors: "ModbusSensors", factor: float) -> str:
    pa_per_count = sensors.pa_per_count * factor
    units = [unit for unit, pa in PA_PER_UNIT.items() if math.isclose(pa, pa_per_count)]
    return f"`pa_per_count: {pa_per_count:.6g}`" + "".join(f" (for {unit})" for unit in units)
