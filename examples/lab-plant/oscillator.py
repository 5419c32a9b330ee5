"""Van der Pol's oscillator, a classic model of vortex shedding. Left alone, it swings by ±2."""

import math

from numpy.random import Generator


class Oscillator:
    def __init__(self, dt_s: float, rng: Generator, frequency_hz: float) -> None:
        self.angle = math.tau * frequency_hz * dt_s
        self.rng = rng

    def reset(self, flow: object) -> dict[str, float]:
        phase = self.rng.uniform(0, math.tau)
        self.x, self.v = 2 * math.cos(phase), 2 * math.sin(phase)
        return {"position": self.x, "amplitude": 2}

    def step(self, commands: dict[str, float]) -> dict[str, float]:
        growth = 0.3 * (1 - self.x**2) * self.v
        self.v += self.angle * (growth - self.x + commands["force"])
        self.x += self.angle * self.v
        return {"position": self.x, "amplitude": math.hypot(self.x, self.v)}
