"""Works out again, from an episode's logged pressures, what the loop should have done."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from airfoil_rl.controllers.policy import Policy, PolicyController
from airfoil_rl.logs.episode_choice import why_log_does_not_fit
from airfoil_rl.rig.limits import FULL_COMMAND_SHARE, Limiter
from airfoil_rl.settings import Config
from airfoil_rl.storage.episode import Episode
from airfoil_rl.task.reward import rewards
from airfoil_rl.task.rows import Floats
from airfoil_rl.task.settings import PluginReward

TOLERANCE = 1e-4
"""In volts, and likewise for Cp, pascals and rewards."""


@dataclass(frozen=True)
class Verdict:
    mismatches: tuple[str, ...]
    recomputed_ticks: int
    """Whose command was traced back to the pressures; 0 without frozen weights."""

    @property
    def verified(self) -> bool | None:
        """None if nothing is amiss, but the commands cannot be recomputed."""
        return False if self.mismatches else True if self.recomputed_ticks else None


def why_policy_does_not_fit(policy: Policy, episode: Episode) -> str | None:
    return why_log_does_not_fit(episode.metadata, policy.task.rate_hz, policy.task.observation.taps)


def policy_requests(policy: Policy, episode: Episode, first_step: int = 0) -> Floats:
    """What the policy asks for at each active tick of the log.

    NaN where the loop would not have asked it, or its observation reaches back beyond the log.
    """
    rows, start = episode.rows, episode.lead_in_ticks
    controller = PolicyController(policy, episode.metadata.taps)
    requests = np.full(len(episode.active), np.nan, np.float32)
    asked = (episode.active["paused"] == 0) & (episode.active["skipped"] == 0)
    # A file that begins within a step begins with a decision that the file before it holds.
    asked[: max(-first_step % policy.task.step_ticks, policy.task.history_ticks - start)] = False
    for step in np.flatnonzero(asked).tolist():
        requests[step] = controller.act(rows[: start + step + 1], first_step + step)
    return requests


def verify_episode(episode: Episode) -> Verdict:
    """Follow the chain from pressures to Cp, to the request, to the limited command and reward."""
    config, rows, active = episode.metadata.config, episode.rows, episode.active
    if not len(active):
        return Verdict((), 0)
    expected = {
        "q_pa": np.where(
            np.isfinite(rows["pitot_pa"]).any(), rows["q_pa"], episode.metadata.flow.q_pa
        ),
        "cp": _cp(episode),
    }
    columns = [(name, rows["tick"], rows[name], values) for name, values in expected.items()]
    mismatches, recomputed_ticks = [], 0
    if (policy := episode.policy) and (reason := why_policy_does_not_fit(policy, episode)):
        mismatches.append(f"its weights cannot have acted: {reason}")
    elif policy:
        requests, recomputed_ticks = _requests(episode, policy)
        columns.append(("requested_volts", active["tick"], active["requested_volts"], requests))
    elif episode.metadata.controller.get("kind") == "policy":
        mismatches.append("the weights that acted are missing")
    columns.append(("volts", active["tick"], active["volts"], _limited(episode)))
    if not isinstance(config.reward, PluginReward):
        earned = rewards(rows[episode.lead_in_ticks :], episode.metadata.taps, config.reward)
        columns.append(("reward", active["tick"], episode.reward, earned))
    mismatches += [text for column in columns for text in _mismatch(*column)]
    return Verdict(tuple(mismatches), recomputed_ticks)


def _differ(logged: Floats, expected: Floats) -> NDArray[np.bool_]:
    return ~np.isclose(logged, expected, rtol=1e-6, atol=TOLERANCE, equal_nan=True)


def _mismatch(name: str, ticks: NDArray[np.int64], logged: Floats, due: Floats) -> Iterator[str]:
    if len(places := np.argwhere(_differ(logged, due))):
        first = tuple(places[0])
        yield (
            f"{name} differs in {len(set(places[:, 0]))} of {len(ticks)} rows, first at tick "
            f"{ticks[first[0]]}: logged {logged[first]:.5f}, recomputed {due[first]:.5f}"
        )


def _cp(episode: Episode) -> Floats:
    """Pressure over q; an invalid tick may instead repeat the Cp before it."""
    rows = episode.rows
    measured = rows["pressure_pa"] / rows["q_pa"][:, None]
    earlier = np.concatenate((rows["cp"][:1], rows["cp"][:-1]))
    held = (rows["valid"] == 0) & _differ(rows["cp"], measured).any(axis=1)
    return np.where(held[:, None], earlier, measured)


def _requests(episode: Episode, policy: Policy) -> tuple[Floats, int]:
    """The request due at each active tick, and how many of them the policy was asked for."""
    active, lead_in = episode.active, episode.rows[: episode.lead_in_ticks]
    logged = active["requested_volts"]
    # A long hold is cut into files, anywhere within a step.
    goes_on = any(lead_in[name].any() for name in ("requested_volts", "policy_version", "paused"))
    requests = min(
        (
            policy_requests(policy, episode, first_step)
            for first_step in range(policy.task.step_ticks if goes_on else 1)
        ),
        key=lambda each: np.count_nonzero(_differ(logged, each) & np.isfinite(each)),
    )
    due = np.where(np.isnan(requests), logged, requests)
    due[active["paused"] == 1] = 0
    due[active["skipped"] == 1] = np.nan
    return due, int(np.isfinite(requests).sum())


class _ResumedLimiter(Limiter):
    def __init__(self, config: Config, volts: float) -> None:
        super().__init__(config.limits, config.loop.rate_hz)
        self._volts = volts


def _limited(episode: Episode) -> Floats:
    """The logged requests, through the loop's own limiter."""
    config, rows = episode.metadata.config, episode.rows
    volts = np.clip(rows["volts"], 0, config.limits.max_volts)
    known = _first_known_state(episode)
    limiter = _ResumedLimiter(config, float(volts[known]))
    for at, (request, paused, skipped) in enumerate(
        rows[["requested_volts", "paused", "skipped"]][known + 1 :].tolist(), known + 1
    ):
        if skipped:
            limiter.hold()
            volts[at] = volts[at - 1]
        else:
            volts[at] = limiter.shut() if paused else limiter.limit(request)
    return np.asarray(volts[episode.lead_in_ticks : -1])


def _first_known_state(episode: Episode) -> int:
    """The first row, from the lead-in's last, after which its command is all the limiter holds.

    With `limits.full_command_s`, a count of full or of cooling ticks can come from an earlier file.
    """
    config, volts = episode.metadata.config, episode.rows["volts"]
    start, limit_s = max(episode.lead_in_ticks - 1, 0), config.limits.full_command_s
    if not limit_s or (start >= config.loop.ticks(limit_s) and not volts[: start + 1].any()):
        return start
    below_full = volts[:-1] <= FULL_COMMAND_SHARE * config.limits.max_volts
    evident = (below_full & (volts[:-1] + volts[1:] > 0))[start:]
    return start + int(evident.argmax()) if evident.any() else len(volts) - 1
