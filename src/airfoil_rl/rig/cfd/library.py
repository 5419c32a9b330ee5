"""NGSolve, imported so that it leaves the process's other libraries alone.

On Linux, its helper package loads OpenBLAS for the whole process. A torch imported later then
calls that in place of its own BLAS, and crashes. So the files are loaded here for NGSolve only.
"""

import ctypes
import sys
from importlib.util import find_spec
from pathlib import Path

_HELPER = "ngsolve_openblas"

if sys.platform == "linux" and (_spec := find_spec(_HELPER)) and _spec.origin:
    # By name, libgfortran comes before the libopenblas that needs it.
    for _path in sorted(Path(_spec.origin).parent.glob("lib*.so*")):
        ctypes.CDLL(str(_path), mode=ctypes.RTLD_LOCAL)
    sys.modules[_HELPER] = None  # type: ignore[assignment]

import ngsolve as ng  # noqa: E402

__all__ = ["ng"]
