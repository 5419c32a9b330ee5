"""Which of a real rig's settings to look at first, for each kind of finding."""

from airfoil_rl.rig.hardware.actuator_settings import ModbusValve, ValveSettings
from airfoil_rl.rig.hardware.sensor_settings import ChipSensors, ModbusSensors, SensorSettings
from airfoil_rl.task.remedies import Remedies


def remedies(sensors: SensorSettings, valve: ValveSettings) -> Remedies:
    scale, limits = "its driver's units", "its range"
    if isinstance(sensors, ModbusSensors):
        layout = "word_order, " * (sensors.width > 1) + "encoding"
        scale, limits = (f"rig.sensors ({layout}, {key})" for key in ("pa_per_count", "range_pa"))
    elif isinstance(sensors, ChipSensors):
        scale, limits = "rig.sensors.part", "the range of its `part`"
    output = "rig.valve"
    if isinstance(valve, ModbusValve):
        order = "word_order, " * (valve.width > 1)
        output += f" ({order}encoding, counts_per_volt, address)"
    return Remedies(
        bad_samples=f"Check {limits}, then its wiring and supply.",
        wrong_size=f"Check {scale}, and flow.speed_mps.",
        no_wind=f"The wind is probably off. If the fan runs, check {scale}, then the tubes, and "
        "that the zero was taken with the wind off.",
        no_jet=f"Check {output} and limits.max_volts, with a meter on the output. Check the "
        "air supply and the current driver next.",
    )
