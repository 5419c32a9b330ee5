"""One episode's Cp and volts against time."""

from matplotlib.figure import Figure

from airfoil_rl.config.task import ContinuousReward
from airfoil_rl.storage.episode import Episode


def trace_figure(episode: Episode) -> Figure:
    label, rows = episode.label, episode.rows
    reward = label.config.reward
    time_s = (rows["tick"] - rows["tick"][episode.lead_in_ticks]) / label.config.loop.rate_hz
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    cp_axes, volts_axes = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    cp_axes.plot(time_s, rows["cp"][:, label.taps.index(reward.tap)], linewidth=0.8)
    level = reward.target_cp if isinstance(reward, ContinuousReward) else reward.threshold_cp
    cp_axes.axhline(level, color="grey", linestyle="--", linewidth=0.8)
    cp_axes.set_ylabel(f"Cp at x/c {reward.tap:g}")
    volts_axes.step(time_s, rows["volts"], where="post", color="C1", linewidth=0.8)
    volts_axes.set(xlabel="Time (s)", ylabel="Command (V)")
    origin = "simulated" if label.config.rig.simulated else "measured"
    cp_axes.set_title(f"Episode {label.number}, {label.kind}, {label.flow} ({origin})")
    return figure
