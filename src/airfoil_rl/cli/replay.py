"""`airfoil-rl replay`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from airfoil_rl.cli import options
from airfoil_rl.cli.opening import command_line
from airfoil_rl.errors import AirfoilError, ConfigError

if TYPE_CHECKING:
    from airfoil_rl.config.task import Reward

_MORE_COLUMNS = {
    "policy_mean_volts": ("policy V", ".2f"),
    "policy_rms_gap_volts": ("rms gap V", ".3f"),
    "verified": ("verified", ""),
}


def replay(
    run: Annotated[
        Path, typer.Argument(metavar="RUN", help="A run's folder, or one episode file.")
    ],
    episodes: Annotated[
        list[str] | None, typer.Option(metavar="NUMBERS", help="Only these, such as 1,4-6,20-.")
    ] = None,
    kind: Annotated[
        list[str] | None, typer.Option(help="Only this kind, such as test; may be repeated.")
    ] = None,
    config: Annotated[
        str | None,
        typer.Option("--config", "-c", metavar="FILE", help="Re-score with this config's reward."),
    ] = None,
    paper: Annotated[
        bool, typer.Option("--paper", help="Re-score as the paper does: discrete, Ca = 0.010.")
    ] = False,
    sets: options.Sets = None,
    policy: Annotated[
        Path | None,
        typer.Option(metavar="RUN_OR_POLICY", help="Run this policy on the logged observations."),
    ] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Recompute the commands from pressures and weights.")
    ] = False,
    as_json: options.Json = False,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a row per episode to this new file.")
    ] = None,
    ticks: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write each episode's ticks here, as CSV.")
    ] = None,
    plots: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Draw each episode's Cp and volts here.")
    ] = None,
    play: Annotated[bool, typer.Option("--play", help="Play back in the terminal view.")] = False,
    pace: Annotated[float, typer.Option(min=0.01, max=1000, help="Playback speed.")] = 1,
) -> None:
    """Show, re-score or verify logged episodes, without the rig."""
    if paper and config:
        raise ConfigError("--paper and --config each give a reward; drop one")

    from airfoil_rl.config.loading import find_config
    from airfoil_rl.storage.new_files import make_room
    from airfoil_rl.storage.tables import write_csv
    from airfoil_rl.workflows import replay as workflow
    from airfoil_rl.workflows.episode_choice import choose_episodes
    from airfoil_rl.workflows.replay_files import write_plot, write_ticks
    from airfoil_rl.workflows.rescoring import PAPER_CONFIG

    numbers, kinds = ",".join(episodes) if episodes else None, kind or ()
    outputs = [
        (folder, suffix, write)
        for folder, suffix, write in ((plots, ".png", write_plot), (ticks, ".csv", write_ticks))
        if folder
    ]
    files = [
        folder / (path.stem + suffix)
        for folder, suffix, _ in outputs
        for path in choose_episodes(run, numbers, kinds)
    ]
    make_room([csv, *files] if csv else files)

    records, rewards = [], []
    damaged: list[str] = []
    for review in workflow.review(
        run,
        PAPER_CONFIG if paper else config,
        overrides=sets or (),
        episodes=numbers,
        kinds=kinds,
        policy=policy,
        verify=verify,
        on_damage=lambda error: damaged.append(f"Left out: {error}"),
    ):
        records.append(review.as_dict())
        if (reward := review.episode.label.config.reward) not in rewards:
            rewards.append(reward)
        for folder, suffix, write in outputs if len(review.episode.active) else ():
            write(review, folder / (review.path.stem + suffix))
        if play:
            from airfoil_rl.cli.views import view_for

            workflow.play_back([review.episode], run, view_for(to_stderr=as_json), pace)

    read = f"{run} and {find_config(config)}" if config else str(run)
    _introduce(read, records, rewards, rescored=bool(paper or config or sets), to_stderr=as_json)
    _show(records, as_json=as_json)
    typer.echo("".join(f"{line}\n" for line in damaged), err=True, nl=False)
    if csv:
        write_csv(csv, records)
    for written in filter(None, dict.fromkeys((csv, ticks, plots))):
        typer.echo(f"Wrote {written}.", err=as_json)
    if verify:
        typer.echo(_verification(records, len(damaged)), err=as_json)
    if run.is_dir() and records:
        typer.echo(f"Next: {command_line('report', run)}", err=as_json)


def _introduce(
    read: str,
    records: list[dict[str, Any]],
    rewards: list["Reward"],
    *,
    rescored: bool,
    to_stderr: bool,
) -> None:
    simulated = sum(record["simulated"] for record in records)
    origin = f"{simulated} SIMULATED and {len(records) - simulated} measured episodes"
    typer.echo(f"Read {read}: {origin}.", err=to_stderr)
    for reward in rewards if rescored or len(rewards) > 1 else ():
        settings = ", ".join(f"{key} {value!r}" for key, value in reward)
        typer.echo(f"{'Re-scored' if rescored else 'Logged'} with: {settings}.", err=to_stderr)
    if len(rewards) > 1:
        typer.echo("These rewards differ; --paper makes them comparable.", err=to_stderr)


def _show(records: list[dict[str, Any]], *, as_json: bool) -> None:
    from airfoil_rl.cli.output import COLUMNS, print_table

    if as_json:
        # Straight to the stream: the whole text would take several times the records' memory.
        json.dump(records, sys.stdout, indent=1)
        typer.echo()
    else:
        print_table(records, COLUMNS | _MORE_COLUMNS)


def _verification(records: list[dict[str, Any]], damaged: int) -> str:
    """The conclusion. Anything short of a proof is an error."""
    faults = [
        f"Episode {each['episode']}: {each['mismatch']}" for each in records if each["mismatch"]
    ]
    if damaged:
        faults.append(f"{damaged} of the files could not be read")
    if faults:
        raise AirfoilError("\n".join(["The log does not verify.", *faults]))
    if not (verified := sum(bool(record["verified"]) for record in records)):
        raise AirfoilError("Nothing to verify: none of these episodes ran with frozen weights")
    others = " The others ran without frozen weights." * (verified < len(records))
    return (
        f"Verified: the commands of {verified} of {len(records)} episodes follow from their "
        f"pressures and weights.{others}"
    )
