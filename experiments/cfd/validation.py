"""The unblown flow solver against published values, and on other meshes and time steps.

python experiments/cfd/validation.py [published] [cylinder] [wing]
"""

import sys
import time

import numpy as np

from airfoil_rl.rig.cfd.developed_flow import developed_flow
from airfoil_rl.rig.cfd.settings import CfdSettings
from airfoil_rl.rig.cfd.solver import Solver

SAMPLE, SPAN = 0.05, 20
"""Forces are sampled this often for this long, in L/U."""
PUBLISHED = [
    ("cylinder", 0, {"Cd": 3.19, "St": 0.30}),
    ("wing", 0, {"Cd": 0.119}),
    ("wing", 10, {"Cl": 0.418, "Cd": 0.165}),
    ("wing", 23, {"St": 0.45}),
    ("wing", 16, {"Cl": 0.66, "Cd": 0.28}),
]
STUDIES = {
    "cylinder": (0, 80, [(0.7, 1), (1, 1), (1, 2), (1.5, 1)]),
    "wing": (16, 20, [(1, 1), (1, 2), (1.3, 1)]),
}
"""The angle, the developing time, and pairs of a refinement and a divisor of its time step."""


def measure(settings: CfdSettings, aoa_deg: float, divisor: int = 1) -> dict[str, float]:
    steps = divisor * int(np.ceil(round(SAMPLE / settings.longest_step, 9)))
    solver = Solver(settings, aoa_deg, SAMPLE / steps)
    solver.restart(developed_flow(solver, settings.developing_time)[-1])
    forces, began_s = [], time.process_time()
    for _ in range(round(SPAN / SAMPLE)):
        solver.advance([0], steps)
        forces.append(solver.forces())
    cost_s = (time.process_time() - began_s) / SPAN

    # The window keeps a part of a period from shifting the means.
    window, padded = np.hanning(len(forces)), 2**16
    cd, cl = np.average(forces, axis=0, weights=window)
    spectrum = abs(np.fft.rfft(window * (np.array(forces)[:, 1] - cl), padded))
    return {
        "Triangles": solver.domain.mesh.ne,
        "Step": solver.time_step,
        "Cd": cd,
        "Cl": cl,
        "Peak Cl": np.max(forces, axis=0)[1],
        "St": np.fft.rfftfreq(padded, SAMPLE)[spectrum.argmax()],
        "Processor s per L/U": cost_s,
    }


def main() -> None:
    parts = sys.argv[1:] or ["published", *STUDIES]
    for body, aoa_deg, values in PUBLISHED if "published" in parts else ():
        found = measure(CfdSettings(body={"kind": body}), aoa_deg)
        for name, value in values.items():
            result = f"{found[name]:.4f} against {value} ({found[name] / value - 1:+.1%})"
            print(f"{body} at {aoa_deg}°: {name} {result}", flush=True)
    for body in filter(parts.__contains__, STUDIES):
        aoa_deg, developing_time, cases = STUDIES[body]
        for refinement, divisor in cases:
            settings = CfdSettings(
                body={"kind": body}, refinement=refinement, developing_time=developing_time
            )
            found = measure(settings, aoa_deg, divisor)
            figures = ", ".join(f"{name} {value:.4g}" for name, value in found.items())
            print(f"{body} at {aoa_deg}°, refinement {refinement}: {figures}", flush=True)


if __name__ == "__main__":
    main()
