"""`airfoil-rl shut`."""

import typer

from airfoil_rl.cli import options
from airfoil_rl.cli.opening import read_config
from airfoil_rl.errors import ConfigError, ValveUnknownError


def shut(config: options.ConfigName, sets: options.Sets = None) -> None:
    """Set the valve to 0 V and confirm it."""
    try:
        settings = read_config(config, sets)
    except ConfigError as error:
        raise ValveUnknownError.because(error) from error
    if not settings.rig.devices:
        typer.echo("This config has no real valve, so nothing was sent to any device.")
        return

    from airfoil_rl.bringup import shut as workflow

    output = f"output at {settings.rig.devices[0]}"
    if workflow.shut(settings) == "read back":
        typer.echo(f"The valve is shut: the {output} reads back 0 V.")
    else:
        typer.echo(
            f"The {output} acknowledged 0 V, but it cannot be read back. "
            "If you still hear the jet, close the air supply."
        )
