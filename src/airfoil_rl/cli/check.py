"""`airfoil-rl check`."""

from typing import TYPE_CHECKING, Annotated

import typer

from airfoil_rl.cli import options
from airfoil_rl.cli.opening import command_line, read_config, same_config
from airfoil_rl.errors import RigError, ValveUnknownError

if TYPE_CHECKING:
    from airfoil_rl.bringup.check import Checkup
    from airfoil_rl.bringup.pulse import PulseResponse
    from airfoil_rl.bringup.timing import Timing

COLUMNS = {
    "name": ("channel", ""),
    "status": ("status", ""),
    "mean_pa": ("mean Pa", "z.2f"),
    "cp": ("Cp", "z.2f"),
    "noise_pa": ("noise Pa", ".2f"),
    "seen": ("seen Pa", ""),
    "range": ("sensor's range Pa", ""),
}
LABELS = {"error": ("Problem", "red"), "warning": ("Warning", "yellow"), "note": ("Note", None)}


def check(
    config: options.ConfigName,
    pulse: Annotated[
        bool, typer.Option("--pulse", help="Also OPEN THE VALVE four times, and time its effect.")
    ] = False,
    wind_off: Annotated[
        bool, typer.Option("--wind-off", help="Leave out the checks that need wind.")
    ] = False,
    soak: Annotated[float, typer.Option(metavar="S", help="Seconds to run the loop.")] = 5,
    store_safe_power_on: Annotated[
        bool, typer.Option("--store-safe-power-on", help="Make an MCP4725 power up at 0 V.")
    ] = False,
    log: options.Log = None,
    sets: options.Sets = None,
    realtime: options.Realtime = False,
) -> None:
    """Say whether the rig is fit to train: its taps, links, calibration and valve."""
    settings = read_config(config, sets)

    from airfoil_rl.bringup import check as workflow

    typer.echo(f"Reading for {soak:g} s with the valve shut{', then pulsing it' * pulse}.")
    checkup = workflow.check(
        settings,
        soak_s=soak,
        pulse=pulse,
        wind_on=not wind_off,
        store_safe_power_on=store_safe_power_on,
        realtime=realtime,
        log=log,
    )
    _print_channels(checkup)
    if checkup.timing:
        _print_timing(checkup.timing, settings.loop.rate_hz)
    if checkup.pulse:
        _print_pulse(checkup.pulse)
    if checkup.run:
        typer.echo(f"Logged to {checkup.run}.")
    # The worst come last, where the eye ends.
    for severity, (label, colour) in reversed(LABELS.items()):
        for text in (each.text for each in checkup.findings if each.severity == severity):
            typer.echo(f"{typer.style(f'{label}:', fg=colour, bold=True)} {text}")
    if not checkup.fit:
        verdict = "The rig is not fit to train."
        raise ValveUnknownError.because(verdict) if checkup.valve_unknown else RigError(verdict)
    chosen = same_config(config, sets)
    if pulse and not wind_off:
        typer.echo(f"The rig is fit to train.\nNext: {command_line('train', *chosen)}")
    else:
        untried = "signs and tubes" if pulse else "the valve"
        typer.echo(f"No problem found, with {untried} still untried.")
        typer.echo(f"Next, with the wind and air on: {command_line('check', '--pulse', *chosen)}")


def _print_channels(checkup: "Checkup") -> None:
    from airfoil_rl.cli.output import print_table

    records = []
    for channel in checkup.channels:
        found = checkup.suspects.get(channel.name, ())
        limits = channel.range_pa
        texts = {
            "status": "PROBLEM" if "error" in found else "doubtful" if "warning" in found else "ok",
            "seen": f"{channel.lowest_pa:z.1f} to {channel.highest_pa:z.1f}",
            "range": limits and f"{limits[0]:z.0f} to {limits[1]:z.0f}",
        }
        records.append(vars(channel) | texts)
    if records:
        print_table(records, COLUMNS)


def _print_timing(timing: "Timing", rate_hz: float) -> None:
    typer.echo(
        f"Links: read {timing.read_s * 1000:.2f} ms and write {timing.write_s * 1000:.2f} ms, "
        f"{(timing.read_s + timing.write_s) * rate_hz:.0%} of the {1000 / rate_hz:.3g} ms tick; "
        f"p99 {timing.p99_s * 1000:.2f} ms.\n"
        f"Soak: {timing.ticks} ticks, {timing.missed} missed, {timing.invalid} invalid."
    )


def _print_pulse(pulse: "PulseResponse") -> None:
    if pulse.delay_s is not None:
        rise = f", and 90% of it after {pulse.rise_s * 1000:.0f} ms" if pulse.rise_s else ""
        typer.echo(
            f"Pulse: x/c {pulse.tap:g} changed by {pulse.change_pa:+.1f} Pa, with a delay of "
            f"{pulse.delay_s * 1000:.0f} ms{rise}."
        )
