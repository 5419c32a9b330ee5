"""The solver against published values, and its fast parts against the libraries' own."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

import airfoil_rl
from airfoil_rl.rig.cfd.dissection import NestedDissection
from airfoil_rl.rig.cfd.geometry import domain_of
from airfoil_rl.rig.cfd.library import ng
from airfoil_rl.rig.cfd.momentum import MomentumLoad
from airfoil_rl.rig.cfd.settings import CfdSettings
from airfoil_rl.rig.cfd.solver import Solver

BODIES = pytest.mark.parametrize("body", ["cylinder", "wing"])


def test_the_cylinder_has_the_published_drag_and_strouhal_number():
    config = airfoil_rl.load_config("cylinder.yaml")
    rig, forces = config.rig.open(config, 0), []
    for _ in range(80):
        rig.write([0])
        forces.append(rig.read().values[:2])
    cd, cl = np.transpose(forces)
    rises = np.flatnonzero((cl[:-1] < 0) & (cl[1:] >= 0))
    period_ticks = np.diff(rises + cl[rises] / (cl[rises] - cl[rises + 1])).mean()
    hertz = config.loop.rate_hz / period_ticks
    assert cd.mean() == pytest.approx(3.19, rel=0.02)
    assert hertz * config.wing.chord_m / config.flow.speed_mps == pytest.approx(0.30, rel=0.02)


def test_the_level_wing_has_the_published_drag():
    solver = Solver(CfdSettings(), 0, time_step=0.005)
    solver.advance([0], 1200)
    cd, cl = solver.forces()
    assert cd == pytest.approx(0.119, rel=0.05)
    assert abs(cl) < 0.01


def test_a_mesh_with_a_singular_patch_is_solved():
    settings = CfdSettings(body={"kind": "cylinder"}, refinement=1.5)
    solver = Solver(settings, 0, settings.longest_step)
    solver.advance([1], 600)
    assert 2 < solver.forces()[0] < 4


def test_each_slot_blows_with_its_own_cmu_and_direction():
    slots = [
        {"name": "front", "cmu": 0.2},
        {"name": "rear", "x_over_c": 0.6, "width": 0.03, "angle_deg": 90, "cmu": 0.05},
    ]
    solver = Solver(CfdSettings(body={"slots": slots}), 10, time_step=0.002)
    for thrust, cmu, angle_deg in zip(solver._thrusts, (0.2, 0.05), (20, 80), strict=True):
        jet = np.array([np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))])
        assert 2 * 5**2 * thrust == pytest.approx(-cmu * jet, rel=0.03)


def test_the_cylinders_jets_are_opposed_and_have_the_set_flow():
    domain = domain_of(CfdSettings(body={"kind": "cylinder", "max_jet_flow": 0.1}), 0)
    inwards = domain.jets[0] * ng.specialcf.normal(2)
    top, bottom = (
        ng.Integrate(ng.IfPos(side, inwards, 0), domain.mesh.Boundaries("jet0"))
        for side in (ng.y, -ng.y)
    )
    assert (top, bottom) == pytest.approx((-0.1, 0.1), rel=1e-3)


@BODIES
def test_the_momentum_load_is_ngsolves(body):
    domain = domain_of(CfdSettings(body={"kind": body}, refinement=0.5), 0)
    space = ng.VectorH1(domain.mesh, order=domain.order)
    u, source = ng.GridFunction(space), ng.GridFunction(space)
    values = np.random.default_rng(0).normal(size=(2, space.ndof)).astype("f4")
    u.vec.FV().NumPy()[:], source.vec.FV().NumPy()[:] = values
    rule = ng.IntegrationRule(ng.TRIG, 2 * domain.order)
    force = (source - ng.Grad(u) * u) * space.TestFunction()
    form = ng.LinearForm(force * ng.dx(intrules={ng.TRIG: rule})).Assemble()
    ours = MomentumLoad(ng.H1(domain.mesh, order=domain.order), rule, space.ndof)
    assert ours(*values) == pytest.approx(form.vec.FV().NumPy(), abs=1e-5)


@BODIES
def test_nested_dissection_agrees_with_a_sparse_solver(body):
    domain = domain_of(CfdSettings(body={"kind": body}), 0)
    mesh = domain.mesh
    space = ng.VectorH1(mesh, order=2, dirichlet="inflow|wall|body|jet0") * ng.H1(mesh)
    (u, p), (v, q) = space.TnT()
    form = ng.BilinearForm((u * v - ng.div(u) * q - ng.div(v) * p) * ng.dx).Assemble()
    matrix = sparse.csr_array(tuple(map(np.array, form.mat.CSR())))
    free = np.array(list(space.FreeDofs()))
    unknowns = np.array([space.GetDofNrs(ng.ElementId(each)) for each in mesh.Elements()])
    centres = np.array([mesh[each.vertices[0]].point for each in mesh.Elements()])
    load = matrix @ np.random.default_rng(0).normal(size=len(free))
    expected = np.zeros(len(free))
    expected[free] = spsolve(matrix[free][:, free], load[free])
    found = NestedDissection(matrix, free, unknowns, centres).solve(load)
    assert found == pytest.approx(expected, abs=1e-4 * abs(expected).max())
