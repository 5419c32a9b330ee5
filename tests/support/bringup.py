"""Configs for bring-up tests."""

from airfoil_rl.bringup.health import InputSummary
from airfoil_rl.bringup.inputs import InputChannel
from airfoil_rl.config.loading import load_config
from airfoil_rl.task.channels import Signal

# Slow and patient enough that a busy machine costs no sample.
UNHURRIED = {"loop.rate_hz": 25, "limits.fault_s": 3, "limits.stall_s": 3}


def unhurried(rig, overrides=()):
    """The config that reaches an emulator."""
    patient = {f"rig.{device}.link.timeout_s": 0.5 for device in ("sensors", "valve")}
    return load_config(rig.config, UNHURRIED | patient | dict(overrides))


def tap_summary(x_over_c, cp, surface="upper", readable=None):
    """What a sound tap would show at 10 m/s."""
    mean_pa = 61.25 * cp
    tap = InputChannel(0, Signal.tap(x_over_c, surface))
    return InputSummary(tap, mean_pa, 1, mean_pa - 3, mean_pa + 3, cp, 0, readable)


def said(checkup, severity="error"):
    return "\n".join(each.text for each in checkup.findings if each.severity == severity)


def most_volts(rig):
    return max(event.volts for event in rig.tunnel.events)
