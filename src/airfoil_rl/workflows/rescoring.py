"""Scores logged episodes under another reward than their own."""

from dataclasses import replace

from airfoil_rl.config.loading import ConfigSource, Overrides, load_config
from airfoil_rl.config.settings import Config
from airfoil_rl.config.task import PluginReward
from airfoil_rl.errors import ConfigError
from airfoil_rl.storage.episode import Episode
from airfoil_rl.task.reward import rewards
from airfoil_rl.task.reward_plugin import enable_plugin

PAPER_CONFIG = Config()
"""Its reward is the one under which the paper compares all runs: discrete, Ca = 0.010."""


class Rescoring:
    """The reward of `config`, or else each episode's own, with the overrides on top."""

    def __init__(self, config: ConfigSource | None, overrides: Overrides) -> None:
        self._overrides = overrides
        self._reward = None if config is None else self._changed(load_config(config)).reward
        self._logged: Config | None = None
        self._rescored = PAPER_CONFIG

    def __call__(self, episode: Episode) -> Episode:
        label = episode.label
        # Neighbouring files share one parsed config.
        if label.config is not self._logged:
            self._rescored, self._logged = self._config_for(episode), label.config
        reward = rewards(episode.rows, label.taps, self._rescored.reward)[episode.lead_in_ticks :]
        return replace(episode, label=replace(label, config=self._rescored), logged_reward=reward)

    def _config_for(self, episode: Episode) -> Config:
        logged, taps = episode.label.config, episode.label.taps
        reward = self._reward or self._changed(logged).reward
        if not self._reward and isinstance(logged.reward, PluginReward) and reward.kind == "plugin":
            raise ConfigError(
                f"Episode {episode.label.number} names the reward plug-in {logged.reward.name!r}, "
                "which a log cannot ask to run. Give the reward in your own --config, or --paper."
            )
        if reward.tap not in taps:
            raise ConfigError(
                f"The reward needs a tap at x/c {reward.tap}, "
                f"and episode {episode.label.number} has only {list(taps)}"
            )
        rescored = logged.model_copy(update={"reward": reward})
        enable_plugin(rescored)
        return rescored

    def _changed(self, base: Config) -> Config:
        changed = load_config(base, self._overrides)
        for name, before in base:
            if name != "reward" and getattr(changed, name) != before:
                raise ConfigError(f"--set {name}: a replay can change only the reward")
        return changed
