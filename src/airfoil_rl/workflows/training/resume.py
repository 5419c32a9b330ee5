"""Go on with a training run from where it stopped."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from airfoil_rl.config.loading import Overrides, load_config
from airfoil_rl.config.settings import Config
from airfoil_rl.errors import ConfigError
from airfoil_rl.storage.policies import save_policy
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.task.reward_plugin import enable_plugin
from airfoil_rl.workflows.operator import Operator
from airfoil_rl.workflows.training.borrowing import head_start
from airfoil_rl.workflows.training.course import TrainResult, follow, training_bench
from airfoil_rl.workflows.training.schedule import Contest, steps_left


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
        settings = _resumed_config(folder, overrides)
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
        recipe = head_start(folder, settings)
        recipe = replace(recipe, episodes=[*recipe.episodes, *exploring])
        if recipe.episodes and not exploring and not folder.learner_path.exists():
            recipe.learn_offline(lambda _: None, folder.learner_path)
        if exploring or folder.learner_path.exists():
            recipe = replace(recipe, state=folder.learner_path)
        with training_bench(folder, recipe, steps, realtime, operator) as bench:
            bench.status.warnings.extend(f"Left out: {error}" for error in damaged)
            folder.save_config(settings)
            return follow(bench, steps, contest, explored_s)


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


def _resumed_config(folder: RunFolder, overrides: Overrides) -> Config:
    """The run's config with overrides, which must leave its logged episodes comparable."""
    before = folder.config()
    after = load_config(folder.config_path, overrides)
    for name in ("seed", "flow", "wing", "task", "agent"):
        if getattr(before, name) != getattr(after, name):
            raise ConfigError(f"A resumed run keeps its {name}; start a new one with --init")
    if before.rig.simulated != after.rig.simulated:
        raise ConfigError("A run cannot mix simulated and measured training; use --init")
    return after
