"""The two bodies: their meshes, inflow, jets and taps."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from netgen.geom2d import SplineGeometry
from netgen.meshing import MeshingParameters

from airfoil_rl.rig.cfd import naca
from airfoil_rl.rig.cfd.library import ng
from airfoil_rl.rig.cfd.settings import FULL_JET_VOLTS, CfdCylinder, CfdSettings, CfdWing

Point = tuple[float, float]
Expression = Any
"""An NGSolve CoefficientFunction."""

RADIUS, JET_HALF_ANGLE_DEG = 0.5, 5
CHANNEL = (-2.0, 20.0, -2.0, 2.1)
"""Left, right, bottom and top, as in Schäfer and Turek's benchmark."""
FREE_STREAM = (-10.0, 12.0, -10.0, 10.0)
WING_KNOTS = (0.012, 0.04, 0.1, 0.2, 0.35, 0.55, 0.78)
"""Chord positions between which the surface is one arc."""


@dataclass(frozen=True)
class Domain:
    """Its boundaries are `inflow`, `outflow`, `wall`, `body`, and `jet0` and so on."""

    mesh: ng.Mesh
    order: int
    """Of the velocity's polynomials."""
    inflow: Expression
    jets: Sequence[Expression]
    """Each actuator's velocity on its boundary, per unit of its command."""
    sponge: Expression
    """Added viscosity, which damps the far wake where the mesh cannot carry it."""
    taps: Sequence[Point]
    outline: Sequence[Point]
    view: tuple[float, float, float, float]
    """Left, right, bottom and top of what a picture should show."""


def domain_of(settings: CfdSettings, aoa_deg: float) -> Domain:
    if settings.body.kind == "cylinder":
        return _cylinder(settings.body, 1 / settings.refinement)
    return _wing(settings.body, 1 / settings.refinement, math.radians(aoa_deg))


def _cylinder(body: CfdCylinder, scale: float) -> Domain:
    def at(angle_deg: float, radius: float = RADIUS) -> Point:
        angle = math.radians(angle_deg)
        return radius * math.cos(angle), radius * math.sin(angle)

    shape, half = _Shape(CHANNEL, sides="wall"), JET_HALF_ANGLE_DEG
    for start, end in pairwise((360, 270 + half, 270 - half, 180, 90 + half, 90 - half, 0)):
        corner = at((start + end) / 2, RADIUS / math.cos(math.radians(start - end) / 2))
        boundary = "jet0" if start - end == 2 * half else "body"
        shape.add_arc(at(start % 360), corner, at(end), boundary, size=0.168 * scale)
    wake = [
        (x, y, 1.4 * scale * (0.25 + 0.04 * x))
        for x in np.arange(0.5, 6, 0.15 * min(1, 2 * scale))
        for y in np.arange(-0.9, 0.91, 0.15 * min(1, 2 * scale))
    ]
    *_, bottom, top = CHANNEL
    jet_half_width = at(half)[1]
    jet_peak = 0.75 * body.max_jet_flow / jet_half_width
    return Domain(
        # Second-order elements put the drag 3% low.
        mesh=shape.mesh(1.4 * scale, wake, order=3),
        order=3,
        inflow=ng.CF((6 * (ng.y - bottom) * (top - ng.y) / (top - bottom) ** 2, 0)),
        jets=[ng.CF((0, jet_peak * _parabola(ng.x / jet_half_width)))],
        sponge=0.003 * _ramp(ng.x - 8),
        taps=[at(angle, RADIUS + 0.005) for angle in body.taps_deg],
        outline=[at(angle) for angle in range(0, 361, 5)],
        view=(-1.5, 9.0, bottom, top),
    )


def _wing(body: CfdWing, scale: float, aoa: float) -> Domain:
    cos, sin = math.cos(aoa), math.sin(aoa)

    def turned(x: float, y: float) -> Point:
        """From the wing's axes to the wind's, about the leading edge."""
        return x * cos + y * sin, y * cos - x * sin

    def surface(x: float, side: int, gap: float = 0) -> Point:
        angle = naca.surface_angle(x)
        height = naca.half_thickness(x) + gap * math.cos(angle)
        return turned(x - gap * math.sin(angle), side * height)

    shape = _Shape(FREE_STREAM, sides="inflow")
    slots = {slot.edges: f"jet{number}" for number, slot in enumerate(body.slots)}
    clear = [x for x in WING_KNOTS if not any(a - 0.03 < x < b + 0.03 for a, b in slots)]
    upper = sorted([0.0, *clear, *(edge for edges in slots for edge in edges), 1.0])
    for side, knots in ((1, upper), (-1, [1.0, *reversed(WING_KNOTS), 0.0])):
        for start, end in pairwise(knots):
            x, y = _tangents_meet(start, end)
            boundary = slots.get((start, end), "body")
            is_fine = max(start, end) < 0.21 or boundary != "body"
            size = scale * (0.022 if is_fine else 0.04)
            shape.add_arc(
                surface(start, side), turned(x, side * y), surface(end, side), boundary, size
            )
    spacing = 0.04 * min(1, scale)
    wake = [
        (x, y, scale * (0.055 + 0.07 * max(0, x - 1.2)))
        for x in np.arange(0.1, 2.3, spacing)
        for y in np.arange(-sin * min(x, 1) - 0.1 * (x > 1), 0.17, spacing)
    ]
    along_chord = ng.x * cos - ng.y * sin
    jets = []
    for slot in body.slots:
        angle = math.radians(slot.angle_deg)
        profile = _parabola((along_chord - slot.x_over_c) / (slot.width / 2))
        direction = ng.CF(turned(math.cos(angle), math.sin(angle)))
        jets.append(slot.peak_speed / FULL_JET_VOLTS * profile * direction)
    stations = ((1 - np.cos(np.linspace(0, math.pi, 50))) / 2).tolist()
    return Domain(
        mesh=shape.mesh(5.0, wake, order=2),
        order=2,
        inflow=ng.CF((1, 0)),
        jets=jets,
        sponge=0.015 * (_ramp(ng.x - 2) - _ramp(ng.x - 5)),
        taps=[
            surface(x, side, gap=0.002)
            for side, taps in ((1, body.taps), (-1, body.lower_taps))
            for x in taps
        ],
        outline=[surface(x, 1) for x in stations] + [surface(x, -1) for x in stations[::-1]],
        view=(-0.3, 2.5, -0.8, 0.5),
    )


def _tangents_meet(first: float, second: float) -> Point:
    """Of the upper surface at two chord positions."""
    along, other = ((math.cos(a), math.sin(a)) for a in map(naca.surface_angle, (first, second)))
    height = naca.half_thickness(first)
    apart = (second - first, naca.half_thickness(second) - height)
    distance = float(np.linalg.solve(np.transpose([along, other]), apart)[0])
    return first + distance * along[0], height + distance * along[1]


def _parabola(position: Expression) -> Expression:
    return 1 - position * position


def _ramp(value: Expression) -> Expression:
    return ng.IfPos(value, value, 0)


class _Shape:
    """A box with a body in it. The body's arcs run clockwise, so the fluid is on their left."""

    def __init__(self, box: tuple[float, float, float, float], sides: str) -> None:
        self._geometry = SplineGeometry()
        self._number: Callable[[float, float], int] = cache(self._geometry.AppendPoint)
        left, right, bottom, top = box
        corners = ((left, bottom), (right, bottom), (right, top), (left, top), (left, bottom))
        for ends, name in zip(pairwise(corners), (sides, "outflow", sides, "inflow"), strict=True):
            self._geometry.Append(["line", *(self._number(*end) for end in ends)], bc=name)

    def add_arc(self, start: Point, corner: Point, end: Point, boundary: str, size: float) -> None:
        """Its tangents at the two ends meet at `corner`."""
        points = (self._number(*point) for point in (start, corner, end))
        self._geometry.Append(["spline3", *points], bc=boundary, maxh=size)

    def mesh(
        self, largest: float, local_sizes: Sequence[tuple[Any, Any, Any]], order: int
    ) -> ng.Mesh:
        sizes = MeshingParameters(
            maxh=largest, grading=0.4, curvaturesafety=0.5, segmentsperedge=0.3
        )
        for x, y, size in local_sizes:
            sizes.RestrictH(x, y, 0, size)
        mesh = ng.Mesh(self._geometry.GenerateMesh(mp=sizes))
        mesh.Curve(order)
        return mesh
