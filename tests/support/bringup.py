"""Configs for bring-up tests."""

from airfoil_rl.config.loading import load_config

# Slow and patient enough that a busy machine costs no sample.
UNHURRIED = {"loop.rate_hz": 25, "limits.fault_s": 3, "limits.stall_s": 3}


def unhurried(rig, overrides=()):
    """The config that reaches an emulator."""
    patient = {f"rig.{device}.link.timeout_s": 0.5 for device in ("sensors", "valve")}
    return load_config(rig.config, UNHURRIED | patient | dict(overrides))


def most_volts(rig):
    return max(event.volts for event in rig.tunnel.events)
