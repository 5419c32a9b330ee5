"""`airfoil-rl train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from airfoil_rl.cli import options
from airfoil_rl.cli.opening import command_line, read_config
from airfoil_rl.errors import AirfoilError, ConfigError

if TYPE_CHECKING:
    from airfoil_rl.workflows.train import TrainResult


def train(
    config: options.OptionalConfigName = None,
    out: options.Out = None,
    seed: options.Seed = None,
    sets: options.Sets = None,
    realtime: options.Realtime = False,
    resume: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Go on with a run that stopped.")
    ] = None,
    init: Annotated[
        Path | None, typer.Option(metavar="POLICY", help="Start from this run's or file's policy.")
    ] = None,
    web: options.Web = False,
    port: options.Port = options.DEFAULT_PORT,
    bind: options.Bind = options.DEFAULT_BIND,
) -> None:
    """Learn a policy online, on the simulator or on a rig."""
    if resume:
        if config or out or init or seed is not None:
            raise ConfigError("--resume takes its config, folder and seed from the run; drop them")
        from airfoil_rl.storage.run_folder import RunFolder

        config = str(RunFolder.existing(resume).config_path)
    elif not config:
        raise ConfigError(
            f"Give a config, such as: {command_line('train', '--config', 'aoa16.yaml')}"
        )
    settings = read_config(config, sets, seed)

    from airfoil_rl.cli.operator import terminal_operator
    from airfoil_rl.cli.views import view_for
    from airfoil_rl.workflows import train as workflow

    view = view_for()
    operator = terminal_operator(view, web=web, bind=bind, port=port)
    try:
        if resume:
            result = workflow.resume(
                resume, overrides=sets or (), realtime=realtime, operator=operator
            )
        else:
            result = workflow.train(settings, out, realtime=realtime, init=init, operator=operator)
    except AirfoilError:
        if view.status and view.status.episodes:
            again = ["train", "--resume", view.status.run_path, *["--realtime"] * realtime]
            view.say(f"To go on: {command_line(*again)}")
        raise
    _conclude(result)


def _conclude(result: "TrainResult") -> None:
    from airfoil_rl.cli.output import in_words, minutes

    flow = "simulated flow" if result.simulated else "flow"
    typer.echo(
        f"Done in {minutes(result.flow_s)} min of {flow}, "
        f"with {result.missed_deadlines} missed deadlines."
    )
    for condition, metrics in result.best.items():
        typer.echo(f"Best test at {condition}: {in_words(metrics)}.")
    typer.echo(f"Next: {command_line('evaluate', result.run)}")
