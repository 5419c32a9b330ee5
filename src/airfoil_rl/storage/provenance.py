"""Which code wrote a file."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path


@cache
def code_version() -> str:
    """The release and a digest of the source, which also tells edited checkouts apart."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return f"{version('airfoil-rl')}+{digest.hexdigest()[:12]}"
