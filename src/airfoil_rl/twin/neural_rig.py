"""A neural twin as a rig: its free run, plus noise like the residual of its fit."""

import hashlib
import io
from collections.abc import Sequence

import numpy as np

from airfoil_rl.errors import ConfigError
from airfoil_rl.rig.interface import Reading, Rig
from airfoil_rl.task.flow import Flow
from airfoil_rl.twin.neural_model import FreeRun, NeuralModel
from airfoil_rl.twin.settings import NeuralSettings


class NeuralRig(Rig):
    """The noise is added to the readings and not fed back, so it cannot upset the free run."""

    def __init__(self, settings: NeuralSettings, flow: Flow, rate_hz: float, seed: int) -> None:
        if rate_hz != settings.rate_hz:
            raise ConfigError(
                f"loop.rate_hz: the neural twin runs only at its logs' {settings.rate_hz:g} Hz"
            )
        self._model = read_model(settings)
        self._run = FreeRun(self._model, flow)
        self._max_volts = settings.max_volts
        self._q_pa = flow.q_pa
        self._volts = 0.0
        self._rng = np.random.default_rng(seed)
        self._noise = np.zeros((len(self._model.noise_memory), len(settings.taps)))

    def read(self) -> Reading:
        cp = self._run.cp
        return Reading(self._q_pa * (cp + self._model.deviations_cp(cp) * self._noise[0]))

    def write(self, commands: Sequence[float]) -> None:
        (self._volts,) = commands
        self._run.advance(self._volts / self._max_volts)
        kicks = self._model.noise_mixing @ self._rng.standard_normal(self._noise.shape[1])
        newest = self._model.noise_memory @ self._noise + kicks
        self._noise[1:], self._noise[0] = self._noise[:-1], newest

    def make_safe(self) -> None:
        self._volts = 0.0

    def set_flow(self, flow: Flow) -> None:
        self._q_pa = flow.q_pa
        self._run.set_flow(flow)

    def skip(self, ticks: int) -> None:
        for _ in range(ticks):
            self.write([self._volts])


def read_model(settings: NeuralSettings) -> NeuralModel:
    import h5py  # Here, so that the control process of any other rig stays small.

    path = settings.weights
    try:
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != settings.sha256:
            raise ConfigError(f"rig.weights: {path} is damaged, or belongs to another twin")
        with h5py.File(io.BytesIO(content)) as file:
            return NeuralModel.from_arrays({name: file[name][()] for name in file})
    except (OSError, KeyError) as error:
        raise ConfigError(f"rig.weights: cannot read the twin in {path}: {error}") from error
