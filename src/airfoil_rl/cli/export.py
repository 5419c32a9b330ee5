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
    """Write a policy as an ONNX model that takes Cp and gives volts."""
    from airfoil_rl.policies import export as workflow

    result = workflow.export(run_or_policy, out, float32=float32)
    announce(result.source, result.config)
    typer.echo(f"Wrote {result.path}, which gives `{workflow.OUTPUT}` from `{workflow.INPUT}`:")
    typer.echo(" ".join(result.inputs))
    typer.echo("The model holds no fail-safe: whatever runs it must shut the valve on a fault.")
    typer.echo(f"To compare, log an episode: {command_line('evaluate', run_or_policy)}")
