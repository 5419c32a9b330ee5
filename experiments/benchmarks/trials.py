"""Scoring a controller on fresh episodes of the simulated tunnel, through the product's loop."""

from airfoil_rl.controllers.base import Controller
from airfoil_rl.controllers.policy import Policy, PolicyController
from airfoil_rl.runtime.episode_request import EpisodeRequest
from airfoil_rl.runtime.episode_runner import derive_seed
from airfoil_rl.runtime.virtual import VirtualSession
from airfoil_rl.settings import Config
from airfoil_rl.task.calibration import Calibration
from airfoil_rl.task.metrics import Metrics, Trace, score
from airfoil_rl.task.reward import rewards


def trial(config: Config, controller: Controller, number: int = 0) -> Metrics:
    """One episode, with noise that no training episode had."""
    loop, setup = config.loop, config.setup
    rest_ticks, ticks = loop.ticks(loop.rest_s), loop.ticks(loop.episode_s)
    session = VirtualSession(config, Calibration(), derive_seed(config.seed, 99, number), None)
    session.open()
    session.begin(EpisodeRequest(controller, config.flow, rest_ticks, ticks))
    rows = session.poll(rest_ticks + ticks + 1)[rest_ticks:]
    return score([Trace(rows, rewards(rows, setup.channels, config.reward))], setup, Calibration())


def is_good(config: Config, policy: Policy, number: int) -> bool:
    return bool(trial(config, PolicyController(policy, config.channels), number).good)
