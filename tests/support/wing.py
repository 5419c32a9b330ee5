"""A made-up wing behind Modbus TCP, whose faults a test switches on when it likes."""

import struct
from contextlib import contextmanager

import numpy as np
from support.devices import modbus_rig, scripted_tcp

from airfoil_rl.config.loading import load_config

Q_PA = 61.25
STALLED, ATTACHED = np.array([-0.64, -0.5]), np.array([-0.87, -0.06])
QUICK = {
    "loop.episode_s": 1,
    "agent.updates_per_s": 40,
    "limits.stall_s": 5,
    "limits.fault_s": 1,
}


class Wing:
    """Attached while the output is above 1 V, and for 0.1 s more. `spoil` changes its Cp."""

    def __init__(self):
        self.volts = self.most_volts = 0.0
        self.is_stuck = False
        self.spoil = lambda cp: cp
        self.reads = self.blown_reads = 0
        self._attached_until = 0
        self._rng = np.random.default_rng(0)

    def answer(self, request):
        function, address, value = struct.unpack(">BHH", request[7:12])
        if function == 4:
            pdu = struct.pack(">BBff", 4, 8, *self._pressures_pa())
        elif function == 3:
            pdu = struct.pack(">BBH", 3, 2, round(1000 * self.volts))
        else:
            self.volts = max(value / 1000, self.volts * self.is_stuck)
            self.most_volts = max(self.most_volts, self.volts)
            pdu = struct.pack(">BHH", function, address, value)
        return request[:4] + struct.pack(">HB", len(pdu) + 1, request[6]) + pdu

    def _pressures_pa(self):
        self.reads += 1
        if self.volts > 1:
            self.blown_reads += 1
            self._attached_until = self.reads + 10
        cp = ATTACHED if self.reads < self._attached_until else STALLED
        return Q_PA * self.spoil(cp.copy()) + self._rng.normal(0, 0.15, 2)


@contextmanager
def served_wing(overrides=None, **sensors):
    """The wing, with a `config` that reaches it."""
    wing = Wing()
    with scripted_tcp(wing.answer) as link:
        rig = modbus_rig(link | {"timeout_s": 1}, sensors)
        wing.config = load_config("aoa16.yaml", {"rig": rig} | QUICK | (overrides or {}))
        yield wing
