"""Runs episodes one action at a time, and keeps the rig safe while the caller is away."""

import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from airfoil_rl.config.paths import typed_path
from airfoil_rl.controllers.remote import Action, RemoteController
from airfoil_rl.errors import AirfoilError
from airfoil_rl.runtime.episode_runner import EpisodeRunner, open_runner
from airfoil_rl.runtime.learner import FEED_S
from airfoil_rl.runtime.operator import Operator
from airfoil_rl.settings import Config
from airfoil_rl.storage.episode import Episode
from airfoil_rl.storage.identity import id_named_in
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.task.flow import Flow
from airfoil_rl.task.rows import Rows, latest, row_dtype

KIND = "gym"


class Outcome(NamedTuple):
    rows: Rows
    """The newest ones, enough for an observation."""
    late_ticks: int
    """That passed without this action, after the rows that it answers."""
    episode: Episode | None
    """Once it is over and saved."""


class SteppedRunner:
    """Opens the rig on `begin`. Any exception closes it, and the next `begin` opens it again."""

    def __init__(
        self,
        config: Config,
        out: Path | str | None,
        realtime: bool,
        patience_s: float,
        operator: Operator,
    ) -> None:
        self.run_path = None if out is None else typed_path(out)
        self.realtime = realtime or bool(config.rig.devices)
        self._config, self._channels = config, config.channels
        self._step_ticks = config.task.step_ticks
        self._operator = operator
        self._fresh_ticks = self._step_ticks + config.loop.ticks(patience_s)
        self._kept_rows = config.task.history_ticks + 2
        self._opened = ExitStack()
        self._runner: EpisodeRunner | None = None
        self._run_id = ""
        self._lock = threading.RLock()
        self._left_s = 0.0
        self._failure: Exception | None = None
        self._actions = self._served_tick = 0
        self._in_episode = self._awaits_action = False
        self._clear()

    def begin(self, flow: Flow, seed: int | None) -> Rows:
        """Cut short any episode in flight, rest, and return the rows before the first action."""
        with self._in_charge():
            if self._runner and self._in_episode:
                self._runner.session.finish()
                self._advance_until(lambda: False)
            if seed is not None and not self.realtime:
                self.close()
            runner = self._runner or self._open(seed)
            runner.move_to(flow)
            self._clear()
            loop = self._config.loop
            rest_s = max(loop.rest_s, self._kept_rows / loop.rate_hz)
            controller = RemoteController(
                self._actions, self._fresh_ticks, len(self._channels.actuators)
            )
            lead_in_ticks = runner.begin(controller, KIND, rest_s=rest_s)
            self._in_episode = self._awaits_action = True
            self._advance_until(lambda: self._row_count >= lead_in_ticks)
            return self._serve()

    def act(self, commands: Sequence[float]) -> Outcome:
        """Return once the loop has applied the action for a whole step, or the episode is over."""
        with self._in_charge():
            if not (self._runner and self._awaits_action):
                raise AirfoilError("No episode is running: call reset() before step()")
            due_tick = self._served_tick + 1
            self._actions += 1
            self._applied_tick: int | None = None
            self._runner.session.send(Action(self._actions, commands))
            self._advance_until(lambda: self._ticks_applied() >= self._step_ticks)
            if self._rows["ticks_left"][-1] <= 0:
                self._advance_until(lambda: False)
            self._awaits_action = self._in_episode
            late_ticks = self._newest_tick() + 1 - self._ticks_applied() - due_tick
            return Outcome(self._serve(), late_ticks, self._episode)

    def close(self, cause: BaseException | None = None) -> None:
        """Make the actuators safe, save the episode in flight, and free the rig and the run."""
        with self._lock:
            self._runner, self._in_episode, self._awaits_action = None, False, False
            self._opened.__exit__(type(cause) if cause else None, cause, None)

    def abandon(self) -> None:
        """`close`, for the garbage collector, which may run on a thread that closing waits for."""
        if threading.current_thread() is threading.main_thread():
            self.close()
        else:
            threading.Thread(target=self.close).start()

    @contextmanager
    def _in_charge(self) -> Iterator[None]:
        with self._lock:
            try:
                failure, self._failure = self._failure, None
                if failure:
                    raise failure
                yield
            except BaseException as error:
                self.close(error)
                raise
            finally:
                self._left_s = time.monotonic()

    def _open(self, seed: int | None) -> EpisodeRunner:
        path, config = self.run_path, self._config
        folder = (
            RunFolder(path).hold()
            if path and self._run_id and id_named_in(path) == self._run_id
            else RunFolder.create(path, config, KIND)
        )
        opening = open_runner(
            config,
            folder,
            realtime=self.realtime,
            operator=self._operator,
            noise_seed=seed,
            catch_signals=False,
        )
        self._runner = runner = self._opened.enter_context(opening)
        self.run_path, self._run_id = runner.run.path.resolve(), runner.run.run_id
        for warning in runner.status.warnings:
            warnings.warn(warning, stacklevel=1)
        if self.realtime:
            threading.Thread(target=self._keep_logging, args=(runner,), daemon=True).start()
        return runner

    def _keep_logging(self, runner: EpisodeRunner) -> None:
        """The wall clock does not wait for the caller, so neither may the log."""
        while self._runner is runner:
            time.sleep(FEED_S)
            if time.monotonic() - self._left_s < FEED_S:
                continue
            with self._lock:
                try:
                    if self._runner is runner and self._in_episode:
                        self._advance(runner)
                except Exception as error:
                    self._failure = error
                    self._close_for_failure(error)

    def _close_for_failure(self, error: Exception) -> None:
        try:
            self.close(error)
        except AirfoilError as worse:
            # The caller may never come back to hear that an actuator's state is unknown.
            warnings.warn(str(worse), stacklevel=1)
            self._failure = worse

    def _clear(self) -> None:
        self._rows: Rows = np.empty(0, row_dtype(self._channels))
        self._row_count = 0
        self._applied_tick = None
        self._episode: Episode | None = None

    def _advance_until(self, done: Callable[[], bool]) -> None:
        while self._runner and self._in_episode and not done():
            self._advance(self._runner)

    def _advance(self, runner: EpisodeRunner) -> None:
        rows, self._episode = runner.advance(1)
        self._in_episode = self._episode is None
        runner.session.raise_if_ending()
        rows = rows[:-1] if self._episode else rows
        self._row_count += len(rows)
        applying = rows["tick"][rows["policy_version"] == self._actions]
        if self._applied_tick is None and len(applying):
            self._applied_tick = int(applying[0])
        self._rows = latest(self._rows, rows, self._kept_rows)

    def _newest_tick(self) -> int:
        return int(self._rows["tick"][-1])

    def _ticks_applied(self) -> int:
        return 0 if self._applied_tick is None else self._newest_tick() + 1 - self._applied_tick

    def _serve(self) -> Rows:
        self._served_tick = self._newest_tick()
        return self._rows
