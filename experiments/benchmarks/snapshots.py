"""Our learner, leaving a copy of its policy at each second of exploring flow."""

from pathlib import Path

import numpy as np

from airfoil_rl.learning.online import OnlineLearner
from airfoil_rl.settings import Config
from airfoil_rl.storage.policies import save_policy
from airfoil_rl.task.rows import Rows, Stage


class SnapshotLearner(OnlineLearner):
    """The copy is made as the second's last rows arrive, so a learner that lags is judged so."""

    def __init__(self, config: Config, folder: Path) -> None:
        super().__init__(config)
        self._snapshot_config, self._folder = config, folder
        self._active_ticks = self._snapshots = 0

    def feed(self, rows: Rows) -> None:
        config = self._snapshot_config
        self._active_ticks += np.count_nonzero(rows["stage"] == Stage.ACTIVE)
        while self._active_ticks >= config.loop.ticks(self._snapshots + 1):
            self._snapshots += 1
            save_policy(self._folder / f"{self._snapshots}.h5", self.policy(), config)
        super().feed(rows)
