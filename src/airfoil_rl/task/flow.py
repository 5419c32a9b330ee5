"""The wing and the wind."""

from pydantic import Field

from airfoil_rl.config.section import Section


class Flow(Section):
    """The tunnel's condition."""

    aoa_deg: float = Field(16, ge=-90, le=90)
    """Angle of attack."""
    speed_mps: float = Field(10, gt=0, le=150)
    """Free-stream speed."""
    density_kg_m3: float = Field(1.225, ge=0.1, le=20)
    """Air density."""

    @property
    def q_pa(self) -> float:
        return 0.5 * self.density_kg_m3 * self.speed_mps**2

    def __str__(self) -> str:
        return f"{self.aoa_deg:g}°, {self.speed_mps:g} m/s"


class Wing(Section):
    """The model's dimensions, which give F⁺ and Cμ."""

    chord_m: float = Field(0.2, ge=0.01, le=10)
    """Chord."""
    slot_m: float = Field(0.001, gt=0, le=0.1)
    """Width of the blowing slot."""


def cmu_per_mps2(wing: Wing, flow: Flow) -> float:
    """The jet's momentum coefficient over the square of its speed."""
    return 2 * wing.slot_m / wing.chord_m / flow.speed_mps**2
