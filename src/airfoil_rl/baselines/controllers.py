"""From a baseline's spec to its controller, checked against the rig's config."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from airfoil_rl.config.paths import typed_path
from airfoil_rl.controllers import classical, specs
from airfoil_rl.controllers.base import Controller
from airfoil_rl.errors import ConfigError, StorageError
from airfoil_rl.policies.finding import find_policy
from airfoil_rl.settings import Config
from airfoil_rl.storage.episode import Episode
from airfoil_rl.storage.episode_file import read_episode
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.task.settings import ContinuousReward

CP_MARGIN = 0.1


def baseline_controller(spec: str, config: Config) -> Controller:
    """A new controller for a spec such as `off` or `pulsed:frequency_hz=25,duty=0.25`."""
    parsed = specs.parse_spec(spec)
    with blaming(spec):
        return controller_for(parsed, config)


@contextmanager
def blaming(spec: str) -> Iterator[None]:
    """Name the spec in any complaint about it."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{spec}: {error}") from None


def controller_for(spec: specs.Spec, config: Config) -> Controller:
    loop = config.loop
    tap = classical.ScoredTap(config.setup.scored_column or 0, loop.rate_hz)
    match spec:
        case specs.OffSpec():
            return classical.Steady(0.0)
        case specs.SteadySpec():
            return classical.Steady(_volts(spec.volts, config))
        case specs.PulsedSpec():
            return pulse_train(spec, config)
        case specs.PiSpec(kp=float(kp), ki=float(ki)):
            target_cp = _cp(spec.target_cp, config)
            return classical.ProportionalIntegral(tap, config.limits.max_volts, kp, ki, target_cp)
        case specs.PiSpec():
            raise ConfigError("give both kp and ki, or find them with `baseline --tune SECONDS`")
        case specs.ThresholdSpec():
            return classical.TriggeredPulses(
                tap,
                _cp(spec.trigger_cp, config),
                max(1, loop.ticks(spec.pulse_s)),
                loop.ticks(spec.gap_s),
                _volts(spec.volts, config),
            )
        case specs.WaveformSpec():
            return _waveform(typed_path(spec.source), config)
    raise ConfigError("this is a search, not a controller; give it to `airfoil-rl baseline`")


def pulse_train(spec: specs.PulsedSpec, config: Config) -> classical.Pulsed:
    rate_hz, volts = config.loop.rate_hz, _volts(spec.volts, config)
    if spec.frequency_hz > rate_hz / 2:
        raise ConfigError(
            f"a loop at {rate_hz:g} Hz pulses at up to {rate_hz / 2:g} Hz, "
            f"not {spec.frequency_hz:g} Hz"
        )
    if spec.low_volts >= volts:
        raise ConfigError(f"low_volts should be below the pulse's {volts:g} V")
    return classical.Pulsed.nearest(spec.frequency_hz, spec.duty, rate_hz, volts, spec.low_volts)


def _volts(given: float | None, config: Config) -> float:
    max_volts = config.limits.max_volts
    if given is not None and given > max_volts:
        raise ConfigError(f"{given:g} V is above limits.max_volts, which is {max_volts:g}")
    return max_volts if given is None else given


def _cp(given: float | None, config: Config) -> float:
    if given is not None:
        return given
    if isinstance(config.reward, ContinuousReward):
        return config.reward.target_cp
    return round(config.reward.threshold_cp + CP_MARGIN, 6)


def _waveform(source: Path, config: Config) -> classical.Waveform:
    path, episode = (
        _best_policys_episode(source, config) if source.is_dir() else (source, read_episode(source))
    )
    logged_hz, rate_hz = episode.metadata.setup.rate_hz, config.loop.rate_hz
    if logged_hz != rate_hz:
        raise ConfigError(f"it was logged at {logged_hz:g} Hz, and this loop runs at {rate_hz:g}")
    if not _is_whole(episode):
        raise ConfigError("that episode was paused, cut off or rejected; name a whole one")
    volts = episode.active["command"][:, 0].copy()
    _volts(round(float(volts.max()), 5), config)
    return classical.Waveform(volts, str(path.resolve()))


def _best_policys_episode(folder: Path, config: Config) -> tuple[Path, Episode]:
    """Its latest whole episode at this condition, or else at one that it was trained for."""
    run, version = RunFolder.existing(folder), find_policy(folder).policy.version
    elsewhere = None
    for path in reversed(run.episode_paths()):
        if not path.stem.endswith(("-test", "-evaluate")):
            continue
        try:
            episode = run.read(path)
        except StorageError:
            continue
        if episode.metadata.controller.get("version") == version and _is_whole(episode):
            if episode.metadata.flow == config.flow:
                return path, episode
            if episode.metadata.kind == "test":
                elsewhere = elsewhere or (path, episode)
    if elsewhere is None:
        raise ConfigError("the run has no whole episode of its best policy; name an episode file")
    return elsewhere


def _is_whole(episode: Episode) -> bool:
    is_sound = episode.complete and not episode.rejection
    return is_sound and len(episode.active) > 0 and not episode.active["paused"].any()
