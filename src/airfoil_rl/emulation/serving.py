"""Serving the simulated tunnel over real protocols, to rehearse a hardware run."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from airfoil_rl.config.loading import ConfigSource, dump_config, load_config
from airfoil_rl.config.paths import YAML_ENDINGS, output_file
from airfoil_rl.emulation.emulator import Emulator
from airfoil_rl.emulation.faults import Fault
from airfoil_rl.emulation.stand_ins import Protocol
from airfoil_rl.errors import StorageError
from airfoil_rl.runtime.clock import ask_for_priority
from airfoil_rl.storage.files import write_atomically, writing

HEADER = "# Written by `airfoil-rl emulate`. It reaches a simulated tunnel while that runs.\n"


@contextmanager
def emulating(
    source: ConfigSource,
    protocol: Protocol | None = None,
    *,
    port: int = 0,
    pitot: bool = False,
    faults: Sequence[str] = (),
    out: Path | None = None,
) -> Iterator[Emulator]:
    """Give this process over to serving: it takes real-time priority and collects no garbage."""
    if out:
        _refuse_to_overwrite(out := output_file(out, *YAML_ENDINGS))
    emulator = Emulator(load_config(source), protocol, port, pitot)
    injected = [Fault.parse(text, emulator.tunnel.outputs) for text in faults]
    ask_for_priority()  # Before the threads start, so that they inherit it.
    with emulator:
        if out:
            write_atomically(out, config_text(emulator).encode())
        for fault in injected:
            emulator.tunnel.faults.inject(fault)
        gc.disable()
        try:
            yield emulator
        finally:
            gc.enable()


def config_text(emulator: Emulator) -> str:
    return HEADER + dump_config(emulator.config)


def _refuse_to_overwrite(path: Path) -> None:
    """An earlier emulator's file may go, since its ports are gone."""
    with writing(path):
        if path.exists() and not (path.is_file() and _begins_with_header(path)):
            raise StorageError(f"{path} exists and was not written by emulate; choose another name")


def _begins_with_header(path: Path) -> bool:
    with path.open(errors="replace") as file:
        return file.read(len(HEADER)) == HEADER
