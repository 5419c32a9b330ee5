"""The episodes of a training run, from wherever it stands to its end."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from airfoil_rl.config.flow import Flow
from airfoil_rl.controllers.base import Controller
from airfoil_rl.controllers.excitation import Excitation
from airfoil_rl.controllers.exploration import ExploringController
from airfoil_rl.controllers.policy import PolicyController
from airfoil_rl.storage.policies import save_policy
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.task.metrics import Metrics
from airfoil_rl.task.reward import rewards
from airfoil_rl.workflows.bench import Bench, derive_seed, flow_needed_s, open_bench
from airfoil_rl.workflows.operator import Operator
from airfoil_rl.workflows.status import EpisodeSummary
from airfoil_rl.workflows.training.learners import LearnerRecipe
from airfoil_rl.workflows.training.schedule import Contest, Step


@dataclass(frozen=True)
class TrainResult:
    run: Path
    simulated: bool
    episodes: list[EpisodeSummary]
    """Those of this call, in order."""
    best: dict[Flow, Metrics]
    """The tests that chose the best policy, by condition; none if it was learned offline."""
    flow_s: float
    """Wind-on time of this call's episodes, rests and tests included."""
    missed_deadlines: int


def training_bench(
    run: RunFolder,
    recipe: LearnerRecipe,
    steps: Sequence[Step],
    realtime: bool,
    operator: Operator | None,
) -> AbstractContextManager[Bench]:
    """For a run that the caller holds."""
    return open_bench(
        recipe.config,
        nullcontext(run),
        realtime=realtime,
        planned_s=flow_needed_s(recipe.config, len(steps)),
        learner=recipe,
        operator=operator,
    )


def follow(bench: Bench, steps: Sequence[Step], contest: Contest, explored_s: float) -> TrainResult:
    config, run, status = bench.config, bench.run, bench.status
    taps = config.rig.tap_positions
    policy = bench.session.checkpoint(run.learner_path)
    if explored_s:
        # A resumed run may have died between the learner's file and the policy's.
        save_policy(run.last_policy_path, policy, config)
    # With several conditions, nobody can assume where the wing was left.
    bench.move_to(steps[0].flow, confirm_anyway=len(set(config.training_flows)) > 1)
    for step in steps:
        bench.move_to(step.flow)
        if step.kind == "test":
            test = bench.run_episode(PolicyController(policy, taps), "test", explored_s=explored_s)
            if test.metrics.mean_reward is None:
                # Now that the episode is saved, a plug-in that failed on it may end the run.
                rewards(test.rows, taps, config.reward)
            if contest.enter(test):
                save_policy(run.best_policy_path, policy, config)
        else:
            seed = derive_seed(config.seed, bench.recorder.next_number)
            explorer: Controller = (
                Excitation(config.task, seed)
                if config.training.excite
                else ExploringController(policy, taps, config.agent, explored_s, seed)
            )
            episode = bench.run_episode(explorer, "train", learn=True, explored_s=explored_s)
            explored_s += episode.duration_s
            policy = bench.session.checkpoint(run.learner_path)
            save_policy(run.last_policy_path, policy, config)
    return TrainResult(
        run.path,
        config.rig.simulated,
        status.episodes,
        contest.best_tests,
        status.flow_s,
        status.missed_deadlines,
    )
