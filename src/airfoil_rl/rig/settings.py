"""What the rest of the product needs to know of any rig's settings."""

from abc import abstractmethod

from airfoil_rl.config.section import Section
from airfoil_rl.task.flow import Flow


class RigSection(Section):
    @property
    @abstractmethod
    def tap_positions(self) -> tuple[float, ...]:
        """x/c of each tap, in the order of a reading's pressures."""

    @property
    def simulated(self) -> bool:
        """Whether the pressures come from a model, even if over a real protocol."""
        return True

    @property
    def devices(self) -> tuple[str, ...]:
        """One canonical name per link, which only one run may use at a time; none for a model."""
        return ()

    @property
    def plugins(self) -> tuple[str, ...]:
        """Names of the lab's own drivers that opening the rig would run."""
        return ()

    def flow_problem(self, flow: Flow) -> str | None:
        """Why the rig cannot run at this condition, if so."""
        return None

    def volts_problem(self, max_volts: float) -> str | None:
        """Why the valve output cannot give this command, if so."""
        return None
