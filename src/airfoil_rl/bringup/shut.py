"""Set the valve to 0 V and confirm it, with no loop, calibration or log."""

from contextlib import ExitStack

from airfoil_rl.config.loading import ConfigSource, load_config
from airfoil_rl.errors import RigBusyError, RigError, ValveUnknownError
from airfoil_rl.rig.hardware.rig import Evidence, shut_valve
from airfoil_rl.rig.hardware.settings import HardwareSettings
from airfoil_rl.rig.opening import claim_rig

LIVE_RUN = (
    "Another run is live on this rig, and it will open the valve again. "
    "Stop that run with Ctrl-C or its stop button, which shuts the valve."
)


def shut(config: ConfigSource) -> Evidence | None:
    """Return only if the output took 0 V and no run on this computer would change that.

    Says whether 0 V was read back or only acknowledged; None for a config with no real valve.
    """
    settings = load_config(config)
    if not isinstance(settings.rig, HardwareSettings):
        return None
    is_live = False
    with ExitStack() as held:
        try:
            held.enter_context(claim_rig(settings))
        except RigError as error:
            # Whatever keeps the lock from us, 0 V is still worth writing.
            is_live = isinstance(error, RigBusyError)
        try:
            evidence = shut_valve(settings.rig)
        except ValveUnknownError as error:
            if is_live:
                raise ValveUnknownError(f"{LIVE_RUN}\n{error}") from error
            raise
    if is_live:
        raise RigBusyError(f"0 V was written, but it will not last. {LIVE_RUN}")
    return evidence
