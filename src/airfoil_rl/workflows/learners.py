"""Builds the learner that a config asks for, in whichever process is to run it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from airfoil_rl.config.settings import Config
from airfoil_rl.controllers.policy import Policy
from airfoil_rl.runtime.learner import Learner
from airfoil_rl.storage.episode_file import read_episode


@dataclass(frozen=True)
class LearnerRecipe:
    config: Config
    start_from: Policy | None = None
    state: Path | None = None
    episodes: Sequence[Path] = ()
    """Logged episodes with which to fill the replay buffer."""

    def __call__(self) -> Learner:
        # Here, so that only the process that learns loads torch.
        from airfoil_rl.learning.online import OnlineLearner

        learner = OnlineLearner(self.config, start_from=self.start_from, state=self.state)
        for path in self.episodes:
            episode = read_episode(path, weights=False)
            learner.remember(episode.rows, episode.label.taps)
        return learner
