"""Runs to fit a twin to, written without a loop or a learner so that any plant can give them."""

import numpy as np
from support.rows import make_rows

from airfoil_rl import load_config
from airfoil_rl.controllers.excitation import Excitation
from airfoil_rl.rig.sim.rig import SimRig
from airfoil_rl.storage.episode import Episode, EpisodeMetadata
from airfoil_rl.storage.episode_file import episode_bytes
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.task.calibration import Calibration

_LINK = {"host": "127.0.0.1", "port": 5020}
TWO_TAP_HARDWARE = {
    "kind": "hardware",
    "calibration": "none",
    "sensors": {
        "driver": "modbus",
        "link": _LINK,
        "table": "input",
        "encoding": "float32",
        "taps": [{"x_over_c": 0.9, "address": 0}, {"x_over_c": 0.4, "address": 2}],
    },
    "valve": {
        "driver": "modbus",
        "link": _LINK,
        "address": 0,
        "encoding": "uint16",
        "counts_per_volt": 1000,
    },
}
"""Only ever a label on logs: nothing opens it."""


def config_with(overrides=()):
    return load_config("aoa16.yaml", overrides)


def open_rig(config, seed):
    return config.rig.open(config, seed)


def excitation(config, seed, ticks):
    controller = Excitation(config.task, seed)
    return np.array([controller.act(None, step)[0] for step in range(ticks)])


def respond(rig, volts, flow):
    """Cp at each tap and tick, read before that tick's command."""
    pressures = []
    for each in volts:
        pressures.append(rig.read().values[: -1 if isinstance(rig, SimRig) else None])
        rig.write([each])
    return np.array(pressures) / flow.q_pa


def write_run(path, config, episodes=5, *, rig=None, commands=excitation, spoil=None):
    """Episodes go through the config's conditions in turn. `spoil` may change their rows."""
    rig, loop, flows = rig or open_rig(config, 1), config.loop, config.training_flows
    rest, active = loop.ticks(loop.rest_s), loop.ticks(loop.episode_s)
    with RunFolder.create(path, config, "logs") as run:
        for index in range(episodes):
            flow = flows[index % len(flows)]
            rig.set_flow(flow)
            volts = np.concatenate((np.zeros(rest), commands(config, index, active), [0]))
            cp = respond(rig, volts, flow)
            others = np.zeros((len(cp), len(config.channels.signals) - cp.shape[1]))
            rows = make_rows(np.hstack((cp, others)), volts)
            rows["tick"] += index * len(rows)
            rows = spoil(rows) if spoil else rows
            metadata = EpisodeMetadata(
                index + 1,
                "train",
                config.setup,
                config.model_dump_json(),
                flow,
                Calibration(),
                {},
                "",
                "",
            )
            episode = Episode(metadata, rows, min(rest, len(rows) - 1), len(rows) == len(volts))
            run.episode_path(index + 1, "train").write_bytes(episode_bytes(episode))
    return path
