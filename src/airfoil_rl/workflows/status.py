"""What a program needs to watch a run, and to pause or stop it."""

from airfoil_rl.runtime.status import Controls, EpisodeSummary, Status, Watcher

__all__ = ["Controls", "EpisodeSummary", "Status", "Watcher"]
