"""Registers the environment: `gymnasium.make("airfoil_rl.gym:Airfoil-v0", config=...)`."""

from airfoil_rl.errors import require_extra

require_extra("gym", "gymnasium")

import gymnasium  # noqa: E402

from airfoil_rl.gym.environment import AirfoilEnv  # noqa: E402

__all__ = ["AirfoilEnv"]

gymnasium.register("Airfoil-v0", f"{__name__}:AirfoilEnv")
