"""Seconds of exploring flow until the first good policy, on the simulated tunnel.

The policy of each whole second is scored on a fresh episode, off the clock. Wind-on time is what
a run of aoa16.yaml's schedule then needs: whole episodes, with their rests and tests.
"""

import math
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import count, islice
from pathlib import Path

from reporting import options, report, share, spread
from snapshots import SnapshotLearner
from trials import is_good

from airfoil_rl.config.loading import load_config
from airfoil_rl.controllers.policy import Policy
from airfoil_rl.runtime.episode_runner import derive_seed, flow_needed_s, open_runner
from airfoil_rl.settings import Config
from airfoil_rl.storage.policies import load_policy
from airfoil_rl.storage.run_folder import RunFolder

LIMIT_S = 30
TUNED_ON = ["long-tubes", "weak-jet"]
HELD_OUT = ["dead-band", "other-frequency", "noisy", "drifting", "mixed-a", "mixed-b"]
Policies = Generator[Policy, None, None]


def ours(config: Config, realtime: bool = False) -> Policies:
    with tempfile.TemporaryDirectory() as name:
        folder, seconds, channels = Path(name), 0, config.channels
        run = RunFolder.create(folder / "run", config, "train")
        learner = partial(SnapshotLearner, config, folder)
        with open_runner(config, run, realtime=realtime, learner=learner) as runner:
            policy = runner.checkpoint()
            for episode in count():
                explored_s = episode * config.loop.episode_s
                seed = derive_seed(config.seed, episode)
                explorer = config.agent.explorer()(policy, channels, config.agent, explored_s, seed)
                runner.begin(explorer, "train", learn=True, explored_s=explored_s)
                ended = None
                while not ended:
                    _, ended = runner.advance()
                    # On the wall clock, scoring waits for the episode's end, to disturb nothing.
                    while (ended or not realtime) and (folder / f"{seconds + 1}.h5").exists():
                        seconds += 1
                        yield load_policy(folder / f"{seconds}.h5").policy
                policy = runner.checkpoint()


def theirs(peer: str, tuned: bool, config: Config) -> Policies:
    import peers  # Only here, so that our own rows need no peer installed.

    peers.use_one_core()
    model = (peers.with_our_settings if tuned else peers.stock)(peer, config)
    yield from peers.policies_each_second(model, config)


def first_good_s(config: Config, policies: Iterator[Policy]) -> float:
    for second, policy in enumerate(islice(policies, LIMIT_S), start=1):
        if is_good(config, policy, second):
            return second
    return math.inf


def wind_on_s(config: Config, explored_s: float) -> float:
    if math.isinf(explored_s):
        return explored_s
    every = config.training.test_every
    tests = math.ceil(explored_s / config.loop.episode_s / every)
    return flow_needed_s(config, tests * (every + 1))


# The peers come last, since they confine the process to one core.
PARTS: dict[str, list[tuple[str, str, Callable[[Config], Policies]]]] = {
    "ours": [("ours", "aoa16", ours)],
    "tuned-on": [("ours", f"rig-{rig}", ours) for rig in TUNED_ON],
    "held-out": [("ours", f"rig-{rig}", ours) for rig in HELD_OUT],
    "wall-clock": [("ours, wall clock", "aoa16", partial(ours, realtime=True))],
    "sbx-tuned": [("SBX, our settings", "aoa16", partial(theirs, "SBX", True))],
    "sb3-tuned": [("SB3, our settings", "aoa16", partial(theirs, "SB3", True))],
    "sbx-stock": [("SBX, stock", "aoa16", partial(theirs, "SBX", False))],
    "sb3-stock": [("SB3, stock", "aoa16", partial(theirs, "SB3", False))],
}


def main() -> None:
    given = options(__doc__, list(PARTS))
    for part in [part for part in PARTS if part in given.only]:
        table, measured = [], {}
        for learner, rig, make_policies in PARTS[part]:
            seconds = measured[rig] = []
            for seed in range(given.seeds):
                config = load_config(f"{rig}.yaml", {"seed": seed})
                with closing(make_policies(config)) as policies:
                    seconds.append(first_good_s(config, policies))
                print(f"{learner}, {rig}, seed {seed}: {seconds[-1]} s", flush=True)
            table.append(
                {
                    "Learner": learner,
                    "Rig": rig,
                    "Exploring s": spread(seconds, 1),
                    f"Within {LIMIT_S} s": share([each <= LIMIT_S for each in seconds]),
                    "Wind-on s": spread([wind_on_s(config, each) for each in seconds], 0),
                }
            )
        report(given.out, f"tunnel_time-{part}", table, measured)


if __name__ == "__main__":
    main()
