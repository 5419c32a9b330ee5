"""`airfoil-rl replay`."""

from pathlib import Path
from typing import Annotated

import typer

from airfoil_rl.cli import options
from airfoil_rl.errors import StorageError


def replay(
    run: Annotated[
        Path, typer.Argument(metavar="RUN", help="A run's folder, or one episode file.")
    ],
    as_json: options.Json = False,
    plots: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Draw each episode's Cp and volts here.")
    ] = None,
    play: Annotated[bool, typer.Option("--play", help="Play back in the terminal view.")] = False,
    pace: Annotated[float, typer.Option(min=0.01, max=1000, help="Playback speed.")] = 1,
) -> None:
    """Show logged episodes without the rig: their metrics, plots or a playback."""
    from airfoil_rl.cli.output import print_json, print_table
    from airfoil_rl.workflows import replay as workflow

    def report_damage(error: StorageError) -> None:
        typer.echo(f"Left out: {error}", err=True)

    summaries = workflow.replay(run, on_damage=report_damage)
    simulated = sum(summary.simulated for summary in summaries)
    origin = f"{simulated} SIMULATED and {len(summaries) - simulated} measured episodes"
    typer.echo(f"Read {run}: {origin}.", err=as_json)
    if plots:
        workflow.plot_episodes(workflow.logged_episodes(run, lambda _: None), plots)
        typer.echo(f"Plots are in {plots}.", err=as_json)
    if play:
        from airfoil_rl.cli.views import view_for

        episodes = workflow.logged_episodes(run, lambda _: None)
        workflow.play_back(episodes, run, view_for(to_stderr=as_json), pace)
    (print_json if as_json else print_table)([summary.as_dict() for summary in summaries])
