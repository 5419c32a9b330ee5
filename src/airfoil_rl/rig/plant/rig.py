"""Runs a lab's plant on the loop's ticks, and turns its mistakes into clear errors."""

import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from importlib.util import module_from_spec, spec_from_file_location
from numbers import Real
from typing import Any

import numpy as np

from airfoil_rl.config.section import suggest
from airfoil_rl.errors import ConfigError, RigError, Stopped
from airfoil_rl.rig.interface import Reading, Rig
from airfoil_rl.rig.plant.settings import PlantSettings
from airfoil_rl.task.flow import Flow
from airfoil_rl.task.rows import LARGEST_SIGNAL

_MODULE = "airfoil_rl_plant"


class PlantRig(Rig):
    def __init__(self, settings: PlantSettings, flow: Flow, rate_hz: float, seed: int) -> None:
        self._settings, self._flow = settings, flow
        self._name = self.sensors_name = self.outputs_name = f"The plant {settings.short_name}"
        self._signals = [each.name for each in settings.signals]
        self._actuators = [each.name for each in settings.actuators]
        self._commands = {each.name: each.safe for each in settings.actuators}
        make, rng = self._load(), np.random.default_rng(seed)
        self._plant = self._call(
            "__init__", lambda: make(dt_s=1 / rate_hz, rng=rng, **settings.options)
        )
        self._reset()

    def read(self) -> Reading:
        return self._reading

    def write(self, commands: Sequence[float]) -> None:
        self._commands = dict(zip(self._actuators, commands, strict=True))
        self._step()

    def skip(self, ticks: int) -> None:
        for _ in range(ticks):
            self._step()

    def make_safe(self) -> None:
        """A model does nothing between steps."""

    def set_flow(self, flow: Flow) -> None:
        self._flow = flow
        self._reset()

    def begin_episode(self, fresh: bool) -> None:
        if self._steps and (fresh or not self._settings.carry_over):
            self._reset()

    def close(self) -> None:
        if hasattr(self._plant, "close"):
            self._call("close", self._plant.close)

    def _load(self) -> Any:
        file, name = self._settings.file, self._settings.class_name
        if not file.is_file():
            raise ConfigError(f"rig.plant: there is no file {file}")
        spec = spec_from_file_location(_MODULE, file)
        assert spec and spec.loader, "a .py file has a loader"
        # As a script can, the file may import its neighbours.
        if str(file.parent) not in sys.path:
            sys.path.append(str(file.parent))
        # Dataclasses look their module up by name.
        module = sys.modules[_MODULE] = module_from_spec(spec)
        loader = spec.loader
        self._call("its import", lambda: loader.exec_module(module))
        classes = [key for key, value in vars(module).items() if isinstance(value, type)]
        if name not in classes:
            raise ConfigError(f"rig.plant: {file} has no class {name}; {suggest(name, classes)}")
        return getattr(module, name)

    def _reset(self) -> None:
        self._steps = 0
        self._take("reset", lambda: self._plant.reset(self._flow))

    def _step(self) -> None:
        self._steps += 1
        self._take("step", lambda: self._plant.step(dict(self._commands)))

    def _take(self, method: str, call: Callable[[], Any]) -> None:
        given = self._call(method, call)
        if not isinstance(given, Mapping):
            raise RigError(
                f"{self._name}: {method} should return a dict with the signals "
                f"{', '.join(self._signals)}, not {given!r:.80}"
            )
        self._reading = Reading(np.array([self._number(method, given, n) for n in self._signals]))

    def _number(self, method: str, given: Mapping[str, Any], name: str) -> float:
        if name not in given:
            raise RigError(
                f"{self._name}: {method} gave no {name!r}, which rig.signals names; "
                f"it gave {list(given)!r:.200}"
            )
        value = given[name]
        if not isinstance(value, Real | np.bool_):
            raise RigError(
                f"{self._name}: {method} should give one number for {name!r}, not {value!r:.80}"
            )
        if not abs(float(value)) <= LARGEST_SIGNAL:
            when = f" at step {self._steps} since its reset, for {self._commands}"
            raise RigError(
                f"{self._name}: {method} gave {value} for {name!r}{when if self._steps else ''}. "
                f"A signal must be a number within ±{LARGEST_SIGNAL:g}."
            )
        return float(value)

    def _call(self, doing: str, call: Callable[[], Any]) -> Any:
        try:
            return call()
        except Stopped:
            raise
        except (Exception, SystemExit) as error:  # A lab's code may raise anything.
            frames = traceback.extract_tb(error.__traceback__)
            own = [each.lineno for each in frames if each.filename == str(self._settings.file)]
            where = f", at line {own[-1]}" if own else ""
            raise RigError(
                f"{self._name} failed in {doing}{where}: {type(error).__name__}: {error}"
            ) from error
