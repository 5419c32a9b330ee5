"""Scores logged episodes under another reward than their own."""

from dataclasses import replace

from airfoil_rl.config.loading import ConfigSource, Overrides, load_config
from airfoil_rl.errors import ConfigError
from airfoil_rl.settings import Config
from airfoil_rl.storage.episode import Episode
from airfoil_rl.task.reward import rewards
from airfoil_rl.task.reward_plugin import enable_plugin
from airfoil_rl.task.settings import PluginReward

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
        metadata = episode.metadata
        # Neighbouring files share one parsed config.
        if metadata.config is not self._logged:
            self._rescored, self._logged = self._config_for(episode), metadata.config
        reward = rewards(episode.rows, metadata.taps, self._rescored.reward)[
            episode.lead_in_ticks :
        ]
        return replace(
            episode, metadata=replace(metadata, config=self._rescored), logged_reward=reward
        )

    def _config_for(self, episode: Episode) -> Config:
        logged, taps = episode.metadata.config, episode.metadata.taps
        reward = self._reward or self._changed(logged).reward
        if not self._reward and isinstance(logged.reward, PluginReward) and reward.kind == "plugin":
            number = episode.metadata.number
            raise ConfigError(
                f"Episode {number} names the reward plug-in {logged.reward.name!r}, "
                "which a log cannot ask to run. Give the reward in your own --config, or --paper."
            )
        if reward.tap not in taps:
            raise ConfigError(
                f"The reward needs a tap at x/c {reward.tap}, "
                f"and episode {episode.metadata.number} has only {list(taps)}"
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
