"""Saves a calibration's figure."""

from pathlib import Path

from matplotlib.figure import Figure

from airfoil_rl.analysis.figures import image_bytes
from airfoil_rl.storage.files import write_atomically


def save_figure(figure: Figure, path: Path) -> Path:
    """As a PNG at `path`, and as vectors beside it."""
    for suffix in ("png", "pdf"):
        write_atomically(path.with_suffix(f".{suffix}"), image_bytes(figure, suffix))
    return path
