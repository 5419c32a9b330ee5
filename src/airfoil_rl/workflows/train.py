"""Learn a policy online, from the start or from where a run stopped."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from airfoil_rl.config.flow import Flow
from airfoil_rl.config.loading import ConfigSource, Overrides, load_config
from airfoil_rl.config.settings import Config
from airfoil_rl.controllers.exploration import ExploringController
from airfoil_rl.controllers.policy import PolicyController
from airfoil_rl.errors import ConfigError
from airfoil_rl.storage.policies import save_policy
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.task.metrics import Metrics
from airfoil_rl.workflows.bench import Bench, Operator, derive_seed, flow_needed_s, open_bench
from airfoil_rl.workflows.learners import LearnerRecipe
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
    """The tests that chose the best policy, by condition."""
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
    operator: Operator | None = None,
) -> TrainResult:
    """Train into the new run folder `out`; with `init`, going on from that run or policy."""
    settings = load_config(config, overrides)
    if seed is not None:
        settings = load_config(settings, {"seed": seed})
    start_from = find_policy(init).policy if init is not None else None
    if start_from:
        check_fit(start_from, settings)
    (operator or Operator()).check_can_set(settings, settings.training_flows)
    steps = list(schedule(settings))
    with open_bench(
        settings,
        RunFolder.create(out, settings, "train"),
        realtime=realtime,
        planned_s=flow_needed_s(settings, len(steps)),
        learner=LearnerRecipe(settings, start_from),
        operator=operator,
    ) as bench:
        return _follow(bench, steps, Contest(settings), explored_s=0.0)


def resume(
    run: Path | str,
    *,
    overrides: Overrides = (),
    realtime: bool = False,
    operator: Operator | None = None,
) -> TrainResult:
    """Go on with a run after any stop. Raise `training.episodes` to extend a finished one."""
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
        state = folder.learner_path if folder.learner_path.exists() or exploring else None
        with open_bench(
            settings,
            nullcontext(folder),
            realtime=realtime,
            planned_s=flow_needed_s(settings, len(steps)),
            learner=LearnerRecipe(settings, state=state, episodes=exploring),
            operator=operator,
        ) as bench:
            bench.status.warnings.extend(f"Left out: {error}" for error in damaged)
            folder.save_config(settings)
            return _follow(bench, steps, contest, explored_s)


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
    # With several conditions, nobody can assume where the wing was left.
    bench.move_to(steps[0].flow, confirm_anyway=len(set(config.training_flows)) > 1)
    for step in steps:
        bench.move_to(step.flow)
        if step.kind == "test":
            test = bench.run_episode(PolicyController(policy, taps), "test", explored_s=explored_s)
            if contest.enter(test):
                save_policy(run.best_policy_path, policy, config)
        else:
            seed = derive_seed(config.seed, bench.recorder.next_number)
            explorer = ExploringController(policy, taps, config.agent, explored_s, seed)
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
