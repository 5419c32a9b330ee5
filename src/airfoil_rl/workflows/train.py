"""Learn a policy: from the start, from logs, or from where a run stopped."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from airfoil_rl.config.flow import Flow
from airfoil_rl.config.loading import ConfigSource, Overrides, load_config
from airfoil_rl.config.settings import Config
from airfoil_rl.controllers.base import Controller
from airfoil_rl.controllers.excitation import Excitation
from airfoil_rl.controllers.exploration import ExploringController
from airfoil_rl.controllers.policy import Policy, PolicyController
from airfoil_rl.errors import ConfigError
from airfoil_rl.rig.calibration import calibration_for
from airfoil_rl.storage.policies import save_policy
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.task.metrics import Metrics
from airfoil_rl.task.reward import rewards
from airfoil_rl.task.reward_plugin import enable_plugin
from airfoil_rl.workflows.bench import Bench, derive_seed, flow_needed_s, open_bench
from airfoil_rl.workflows.borrowing import MOST_S, borrowed_paths, choose_logs, copied_into
from airfoil_rl.workflows.learners import LearnerRecipe
from airfoil_rl.workflows.operator import Operator
from airfoil_rl.workflows.policies import check_fit, find_policy
from airfoil_rl.workflows.schedule import Contest, Step, schedule, steps_left
from airfoil_rl.workflows.status import EpisodeSummary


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


def train(
    config: ConfigSource,
    out: Path | str | None = None,
    *,
    seed: int | None = None,
    overrides: Overrides = (),
    realtime: bool = False,
    init: Path | str | None = None,
    from_runs: Sequence[Path | str] | Path | str = (),
    offline: bool = False,
    operator: Operator | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> TrainResult:
    """Train into the new run folder `out`; with `init`, going on from that run or policy.

    It first learns from the logs of `from_runs`, and tells `say` what it took from them.
    If `offline`, that is all: no rig is opened, and the policy is untested.
    """
    settings = load_config(config, overrides)
    if seed is not None:
        settings = load_config(settings, {"seed": seed})
    sources = [from_runs] if isinstance(from_runs, Path | str) else from_runs
    if offline and not sources:
        raise ConfigError("--offline learns from logs alone; name their runs with --from")
    start_from = None
    if init is not None:
        found = find_policy(init)
        start_from = found.policy
        check_fit(start_from, settings)
        say(f"Starting from {found.path}.")
    enable_plugin(settings)
    if not offline:
        (operator or Operator()).check_can_set(settings, settings.training_flows)
        calibration_for(settings)
    borrowed = choose_logs(sources, settings)
    for note in borrowed.notes:
        say(note)
    if start_from or sources:
        settings = _with_head_start(settings, borrowed.duration_s)

    with RunFolder.create(out, settings, "train") as folder, copied_into(folder, borrowed):
        recipe = LearnerRecipe(settings, start_from, episodes=borrowed_paths(folder))
        if sources:
            policy = _learn_offline(recipe, folder, say)
            recipe = replace(recipe, state=folder.learner_path)
            if offline:
                for path in (folder.last_policy_path, folder.best_policy_path):
                    save_policy(path, policy, settings, simulated=borrowed.simulated)
                return TrainResult(folder.path, borrowed.simulated, [], {}, 0.0, 0)
        steps = list(schedule(settings))
        with open_bench(
            settings,
            nullcontext(folder),
            realtime=realtime,
            planned_s=flow_needed_s(settings, len(steps)),
            learner=recipe,
            operator=operator,
        ) as bench:
            return _follow(bench, steps, Contest(settings), explored_s=0.0)


def _with_head_start(config: Config, borrowed_s: float) -> Config:
    """No random start, and room for the logs. As settings, these hold across a resume too."""
    buffer_s = min(config.agent.buffer_s + math.ceil(borrowed_s), 2 * MOST_S)
    return load_config(config, {"agent.random_start_s": 0, "agent.buffer_s": buffer_s})


def _learn_offline(recipe: LearnerRecipe, folder: RunFolder, say: Callable[[str], None]) -> Policy:
    learner = recipe.learn_offline(say)
    learner.save(folder.learner_path)
    return learner.policy()


def resume(
    run: Path | str,
    *,
    overrides: Overrides = (),
    realtime: bool = False,
    operator: Operator | None = None,
    plugins: Sequence[str] = (),
) -> TrainResult:
    """Go on with a run after any stop. Raise `training.episodes` to extend a finished one.

    `plugins` must name any that the run uses: a run alone cannot ask for code to run.
    """
    _allow_plugins(RunFolder.existing(run), plugins)
    with RunFolder.existing(run).hold() as folder:
        settings = resumed_config(folder, overrides)
        (operator or Operator()).check_can_set(settings, settings.training_flows)
        contest, best = Contest(settings), None
        exploring, explored_s, finished_kinds = [], 0.0, []
        damaged: list[Exception] = []
        for episode in folder.episodes(damaged.append, weights=True):
            kind = episode.label.kind
            if kind == "train":
                exploring.append(folder.episode_path(episode.label.number, kind))
                explored_s += episode.duration_s
            if episode.complete and kind in ("train", "test"):
                finished_kinds.append(kind)
                best = episode.policy if kind == "test" and contest.enter(episode) else best
        if best and not damaged:
            # The run may have died between a test's file and the policy's.
            save_policy(folder.best_policy_path, best, settings)
        if not (steps := steps_left(settings, finished_kinds)):
            raise ConfigError(
                f"{folder.path} has finished its {settings.training.episodes} episodes; "
                "to go on, raise the number with --set training.episodes=N"
            )
        recipe = LearnerRecipe(settings, episodes=[*borrowed_paths(folder), *exploring])
        if recipe.episodes and not exploring and not folder.learner_path.exists():
            _learn_offline(recipe, folder, say=lambda _: None)
        if exploring or folder.learner_path.exists():
            recipe = replace(recipe, state=folder.learner_path)
        with open_bench(
            settings,
            nullcontext(folder),
            realtime=realtime,
            planned_s=flow_needed_s(settings, len(steps)),
            learner=recipe,
            operator=operator,
        ) as bench:
            bench.status.warnings.extend(f"Left out: {error}" for error in damaged)
            folder.save_config(settings)
            return _follow(bench, steps, contest, explored_s)


def _allow_plugins(folder: RunFolder, allowed: Sequence[str]) -> None:
    config = folder.config()
    if unasked := [name for name in config.plugins if name not in allowed]:
        raise ConfigError(
            f"{folder.config_path} names the plug-in {unasked[0]!r}. "
            f"To run that code, with the options written there, add --plugin {unasked[0]}"
        )
    if unused := [name for name in allowed if name not in config.plugins]:
        raise ConfigError(f"{folder.path} uses no plug-in {unused[0]!r}; drop that --plugin")
    enable_plugin(config)


def resumed_config(folder: RunFolder, overrides: Overrides) -> Config:
    """The run's config with overrides, which must leave its logged episodes comparable."""
    before = folder.config()
    after = load_config(folder.config_path, overrides)
    for name in ("seed", "flow", "wing", "task", "agent"):
        if getattr(before, name) != getattr(after, name):
            raise ConfigError(f"A resumed run keeps its {name}; start a new one with --init")
    if before.rig.simulated != after.rig.simulated:
        raise ConfigError("A run cannot mix simulated and measured training; use --init")
    return after


def _follow(
    bench: Bench, steps: Sequence[Step], contest: Contest, explored_s: float
) -> TrainResult:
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
