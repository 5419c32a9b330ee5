"""Finds a lab's own code by name, among the entry points of installed packages."""

from importlib.metadata import entry_points
from typing import Any

from airfoil_rl.config.section import suggest
from airfoil_rl.errors import ConfigError


def load_plugin(group: str, name: str) -> Any:
    """Import and return what a package has registered under that name."""
    installed = entry_points(group=group)
    if name not in installed.names:
        raise ConfigError(
            f"No plug-in {name!r} is installed in the entry point group {group}; "
            f"{suggest(name, installed.names)}"
        )
    try:
        return installed[name].load()
    except Exception as error:  # A lab's code may raise anything.
        raise ConfigError(f"The plug-in {name!r} cannot be imported: {error!r}") from error
