"""Going through logged episodes, without the rig."""

from airfoil_rl.logs.replay import Review, logged_episodes, replay, review

__all__ = ["Review", "logged_episodes", "replay", "review"]
