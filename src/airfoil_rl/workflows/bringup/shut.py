"""Set the valve to 0 V and confirm it, with no loop, calibration or log."""

from contextlib import ExitStack

from airfoil_rl.config.loading import ConfigSource, load_config
from airfoil_rl.errors import RigBusyError, RigError, ValveUnknownError
from airfoil_rl.rig.opening import claim_rig, shut_from_outside

LIVE_RUN = (
    "Another run is live on this rig, and it will open the valve again. "
    "Stop that run with Ctrl-C or its stop button, which shuts the valve."
)


def shut(config: ConfigSource) -> None:
    """Return only if the output is at 0 V and no run on this computer would change that."""
    settings = load_config(config)
    is_live = False
    with ExitStack() as held:
        try:
            held.enter_context(claim_rig(settings))
        except RigError as error:
            # Whatever keeps the lock from us, 0 V is still worth writing.
            is_live = isinstance(error, RigBusyError)
        try:
            shut_from_outside(settings)
        except ValveUnknownError as error:
            if is_live:
                raise ValveUnknownError(f"{LIVE_RUN}\n{error}") from error
            raise
    if is_live:
        raise RigBusyError(f"0 V was written, but it will not last. {LIVE_RUN}")
