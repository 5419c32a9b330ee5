"""An example of a lab's own reward."""

import numpy as np

from airfoil_rl.task.reward_plugin import Ticks


def gentle(ticks: Ticks, wear: float = 0.002) -> np.ndarray:
    """One while the flow is attached, less `wear` for each volt by which the valve moves."""
    attached = ticks.cp[0.9] > -0.30
    return attached - wear * np.abs(ticks.volts - ticks.previous_volts)
