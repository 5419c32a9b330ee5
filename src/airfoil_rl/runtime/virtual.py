"""The virtual clock: loop and learner in lockstep in one process, repeatable from a seed."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from airfoil_rl.controllers.policy import Policy
from airfoil_rl.errors import AirfoilError
from airfoil_rl.runtime.episode_request import EpisodeRequest
from airfoil_rl.runtime.learner import FEED_S, Learner, LearnerFactory
from airfoil_rl.runtime.session import Session
from airfoil_rl.runtime.ticker import Ticker
from airfoil_rl.settings import Config
from airfoil_rl.task.calibration import Calibration
from airfoil_rl.task.rows import Rows, row_dtype


class VirtualSession(Session):
    def __init__(
        self, config: Config, calibration: Calibration, seed: int, learner: LearnerFactory | None
    ) -> None:
        super().__init__()
        self._rig = config.rig.open(config, seed)
        self._ticker: Ticker = Ticker(
            config, self._rig, calibration, lambda: self._ticker.deadline_s
        )
        self._dtype = row_dtype(config.channels)
        self._make_learner = learner
        self._paused = False
        self._ticking: threading.Thread | None = None
        self._rows, self._batch = bytearray(), bytearray()
        self._learner: Learner | None = None

    def open(self) -> None:
        self._learner = self._make_learner() if self._make_learner else None

    def begin(self, request: EpisodeRequest) -> None:
        self.raise_if_ending()
        self._ticker.begin(request)

    def poll(self, ticks: int) -> Rows:
        request = self._ticker.request
        if request is None:
            self.raise_if_ending()
        elif self._paused and not self.ending:
            # With no real flow to keep up with, virtual time simply stands still.
            time.sleep(FEED_S)
            return self.leftover_rows()
        show_s = time.monotonic() + FEED_S
        while self._ticker.request and len(self._batch) < ticks * self._dtype.itemsize:
            # A slow model's rows go to the displays early. The learner's batches stay whole,
            # so that the result does not depend on the computer's speed.
            if self._rows and time.monotonic() > show_s:
                return self.leftover_rows()
            if self.ending:
                self.finish()
            row = self._tick().tobytes()
            self._rows += row
            self._batch += row
        batch, self._batch = np.frombuffer(self._batch, self._dtype), bytearray()
        if request and request.learn and self._learner:
            self._learner.feed(batch)
            if self._catch_up(self._learner):
                request.controller.receive(self._learner.policy())
        return self.leftover_rows()

    def send(self, update: Any) -> None:
        if self._ticker.request:
            self._ticker.request.controller.receive(update)

    def finish(self) -> None:
        self._ticker.finish()

    def stop(self, reason: AirfoilError) -> None:
        """A second signal breaks into a model's step, which may never end by itself."""
        if self._ticking is threading.current_thread():
            self.raise_if_ending()
        super().stop(reason)

    def pause(self, paused: bool) -> None:
        self._paused = paused

    def checkpoint(self, path: Path | None, waiting: Callable[[float], None]) -> Policy:
        assert self._learner, "this session has no learner"
        self._catch_up(self._learner)
        if path:
            self._learner.save(path)
        return self._learner.policy()

    def close(self, cause: BaseException | None) -> None:
        self._rig.make_safe()
        self._rig.close()

    def leftover_rows(self) -> Rows:
        rows, self._rows = np.frombuffer(self._rows, self._dtype), bytearray()
        return rows

    def _tick(self) -> Rows:
        self._ticking = threading.current_thread()
        try:
            return self._ticker.tick()
        finally:
            self._ticking = None

    def _catch_up(self, learner: Learner) -> bool:
        """Do the owed updates, and say if there were any."""
        worked = False
        while not self.ending and learner.work():
            worked = True
        return worked
