"""Copies of the example plant, changed as a lab might change it."""

import shutil
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/lab-plant"


def lab_plant(folder, before_step="", at_import=""):
    """The config of a copy whose `step` begins with that line of code."""
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
    file = folder / "oscillator.py"
    text = file.read_text().replace("        growth =", f"        {before_step}\n        growth =")
    file.write_text(f"{text}\n{at_import}\n")
    return folder / "oscillator.yaml"
