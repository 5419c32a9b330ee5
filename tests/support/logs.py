"""Made-up run folders, whose every figure is known in advance."""

import csv
import itertools
from datetime import datetime, timedelta

import numpy as np
from support.rows import make_rows

from airfoil_rl.config.loading import load_config
from airfoil_rl.controllers.policy import Policy
from airfoil_rl.storage.episode import Episode, EpisodeMetadata
from airfoil_rl.storage.episode_file import episode_bytes
from airfoil_rl.storage.policies import save_policy
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.task.calibration import Calibration, ValveCurve

LINEAR_VALVE = Calibration(valve=ValveCurve(volts=(0, 5), rising_mps=(0, 22), falling_mps=(0, 22)))
LEAD_IN_TICKS, TICKS = 100, 500
STARTS = (datetime(2026, 1, 1) + timedelta(seconds=n) for n in itertools.count())


class MadeUpRun(RunFolder):
    def __init__(self, path, overrides=(), source="aoa16.yaml", best_version=1):
        super().__init__(path)
        self.settings = settings = load_config(source, overrides)
        self.episodes_path.mkdir(parents=True)
        self.save_config(settings)
        outputs = len(settings.task.actuators)
        layer = np.zeros((settings.task.observation_size, outputs), "f4"), np.zeros(outputs, "f4")
        save_policy(self.best_policy_path, Policy(settings.task, (layer,), best_version), settings)

    def log(self, kind, cp=-0.1, volts=2.0, *, version=1, controller=None, overrides=(), **options):
        """Add an episode. `cp` and `volts` fill every channel, and repeat after a stalled rest."""
        config = load_config(self.settings, overrides) if overrides else self.settings
        cp = np.append([-0.5] * LEAD_IN_TICKS, np.resize(cp, TICKS + 1))
        volts = np.append([0] * LEAD_IN_TICKS, np.resize(volts, TICKS + 1))
        channels = config.channels
        rows = make_rows(
            np.repeat(cp[:, None], len(channels.signals), axis=1),
            np.repeat(volts[:, None], len(channels.actuators), axis=1),
        )
        rows["late_s"] = options.pop("late_s", 0)
        calibration = LINEAR_VALVE if config.rig.simulated else Calibration()
        controller = controller or {"kind": "policy", "version": version}
        number = self.next_number()
        metadata = EpisodeMetadata(
            number,
            kind,
            config.setup,
            config.model_dump_json(),
            config.flow,
            calibration,
            controller,
            next(STARTS).isoformat(),
            "",
        )
        episode = Episode(metadata, rows, LEAD_IN_TICKS, "stop_reason" not in options, **options)
        self.episode_path(number, kind).write_bytes(episode_bytes(episode))
        return self.episode_path(number, kind)


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
