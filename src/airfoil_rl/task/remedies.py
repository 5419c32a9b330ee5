"""What to do about a finding. Settings come before plumbing, and a model has only settings."""

from typing import NamedTuple

from airfoil_rl.rig.hardware.actuator_settings import ModbusValve
from airfoil_rl.rig.hardware.sensor_settings import ChipSensors, ModbusSensors
from airfoil_rl.rig.hardware.settings import HardwareSettings
from airfoil_rl.settings import Config


class Remedies(NamedTuple):
    bad_samples: str
    wrong_sign: str
    wrong_size: str
    wrong_order: str
    no_wind: str
    dead_tap: str
    weak_tap: str
    smooth_tap: str
    not_stalled: str
    no_jet: str
    weak_jet: str
    slow_answer: str
    not_still: str


def remedies(config: Config) -> Remedies:
    if isinstance(config.rig, HardwareSettings):
        return _on_hardware(config.rig)
    if config.rig.kind == "sim":
        return _on_the_simulator()
    return Remedies._make(
        "Check flow.aoa_deg, and the logs to which the twin in rig.weights was fitted."
        for _ in Remedies._fields
    )


def _on_hardware(rig: HardwareSettings) -> Remedies:
    scale, limits = "its driver's units", "its range"
    if isinstance(rig.sensors, ModbusSensors):
        layout = "word_order, " * (rig.sensors.width > 1) + "encoding"
        scale, limits = (f"rig.sensors ({layout}, {key})" for key in ("pa_per_count", "range_pa"))
    elif isinstance(rig.sensors, ChipSensors):
        scale, limits = "rig.sensors.part", "the range of its `part`"
    output = "rig.valve"
    if isinstance(rig.valve, ModbusValve):
        order = "word_order, " * (rig.valve.width > 1)
        output += f" ({order}encoding, counts_per_volt, address)"
    return Remedies(
        bad_samples=f"Check {limits}, then its wiring and supply.",
        wrong_sign="Flip its `sign` or swap its two tubes, then take a new zero.",
        wrong_size=f"Check {scale}, and flow.speed_mps.",
        wrong_order="Check each tap's `x_over_c`, then look for swapped tubes, or a leak in the "
        "first.",
        no_wind=f"The wind is probably off. If the fan runs, check {scale}, then the tubes, and "
        "that the zero was taken with the wind off.",
        dead_tap="Its tube is off, blocked or split.",
        weak_tap="Its tube may leak.",
        smooth_tap="Its tube may be pinched.",
        not_stalled="This wing may stall at a higher angle.",
        no_jet=f"Check {output} and limits.max_volts, with a meter on the output. Check the "
        "air supply and the current driver next.",
        weak_jet="Raise the supply pressure or lower the angle.",
        slow_answer="Shorten the tubes",
        not_still="Let the fan stop and try again.",
    )


def _on_the_simulator() -> Remedies:
    sensors = "rig.sensors (offset_pa, drift_pa, noise_pa, resolution_pa)"
    pressures = f"Check {sensors} and rig.surface."
    return Remedies(
        bad_samples=pressures,
        wrong_sign=pressures,
        wrong_size=pressures,
        wrong_order=pressures,
        no_wind=f"Check flow.aoa_deg, {sensors} and rig.surface.",
        dead_tap=pressures,
        weak_tap=pressures,
        smooth_tap="Check rig.sensors.resolution_pa and rig.shedding.",
        not_stalled="Raise flow.aoa_deg, or lower rig.stall.angle_deg.",
        no_jet="Check rig.valve (full_jet_mps, dead_band_volts) and limits.max_volts.",
        weak_jet="Raise rig.valve.full_jet_mps or the gains in rig.blowing, or lower flow.aoa_deg.",
        slow_answer="Lower rig.sensors.delay_s, rig.sensors.lag_s or rig.valve.lag_s",
        not_still=f"The simulated wind is off, so check {sensors}.",
    )
