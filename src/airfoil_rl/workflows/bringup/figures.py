"""Saves a calibration's figure."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from airfoil_rl.analysis.figures import house_style
from airfoil_rl.storage.files import write_atomically


@house_style()
def save_figure(figure: Figure, path: Path) -> Path:
    """As a PNG at `path`, and as vectors beside it."""
    for suffix in ("png", "pdf"):
        image = io.BytesIO()
        figure.savefig(image, format=suffix, dpi=150)
        write_atomically(path.with_suffix(f".{suffix}"), image.getvalue())
    return path
