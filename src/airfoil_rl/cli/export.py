"""`airfoil-rl export`."""

from pathlib import Path
from typing import Annotated

import typer

from airfoil_rl.cli import options
from airfoil_rl.cli.opening import announce, command_line


def export(
    run_or_policy: options.RunOrPolicy,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new .onnx file; else beside the policy.")
    ] = None,
    float32: Annotated[
        bool, typer.Option("--float32", help="For a runtime without float64; rounds more.")
    ] = False,
) -> None:
    """Write a policy as an ONNX model that takes signals and gives commands."""
    from airfoil_rl.policies import export as workflow

    result = workflow.export(run_or_policy, out, float32=float32)
    if result.config:
        announce(result.source, result.config)
    elif result.simulated:
        typer.echo(f"{result.source}: SIMULATED")
    typer.echo(f"Wrote {result.path}, which gives `{result.output}` from `{workflow.INPUT}`:")
    typer.echo(" ".join(result.inputs))
    duty = "shut the valve"
    if result.output != "volts":
        typer.echo(f"The columns of `{result.output}`: {', '.join(map(str, result.actuators))}.")
        duty = "make every actuator safe"
    typer.echo(f"The model holds no fail-safe: whatever runs it must {duty} on a fault.")
    typer.echo(f"To compare, log an episode: {command_line('evaluate', run_or_policy)}")
