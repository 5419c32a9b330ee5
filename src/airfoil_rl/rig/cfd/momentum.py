"""The explicit side of a time step, for all triangles at once."""

import numpy as np
from scipy import sparse

from airfoil_rl.rig.cfd.library import ng
from airfoil_rl.task.rows import Floats


class MomentumLoad:
    """Integrates (source − u·∇u)·v for every test function v.

    Up to third order, the basis functions of any two triangles differ only in sign. So one
    matrix product gives the values and slopes in all of them, several times faster than NGSolve's
    general operator.
    """

    def __init__(self, space: ng.H1, rule: ng.IntegrationRule, size: int) -> None:
        """`space` holds one component. A vector has both, and then zeros up to `size`."""
        mesh, elements = space.mesh, [ng.ElementId(each) for each in space.mesh.Elements()]
        first = space.GetFE(elements[0])
        values = np.array([first.CalcShape(*point) for point in rule.points])
        slopes = np.array([first.CalcDShape(*point) for point in rule.points])
        self._values = values.astype(np.float32)
        self._basis = np.vstack((values, slopes[:, :, 0], slopes[:, :, 1])).astype(np.float32)

        anywhere = (0.21, 0.33)
        shapes = np.array([space.GetFE(each).CalcShape(*anywhere) for each in elements])
        self._signs = np.ascontiguousarray(np.sign(shapes / shapes[0]).T, np.float32)
        unknowns = np.array([space.GetDofNrs(each) for each in elements]).T
        self._unknowns = np.ascontiguousarray([unknowns, unknowns + space.ndof])
        places = (self._unknowns.ravel(), np.arange(self._unknowns.size))
        self._assembly = sparse.csr_array(
            (np.tile(self._signs.ravel(), 2), places), shape=(size, self._unknowns.size)
        )

        points = mesh.MapToAllElements(rule, ng.VOL)
        jacobians = ng.specialcf.JacobianMatrix(2)(points).reshape(len(elements), -1, 2, 2)
        areas = abs(np.linalg.det(jacobians)) * np.array(rule.weights)
        metric = np.linalg.inv(jacobians) * areas[:, :, None, None]
        self._areas = np.ascontiguousarray(areas.T, np.float32)
        self._metric = np.ascontiguousarray(metric.transpose(3, 2, 1, 0), np.float32)

    def __call__(self, velocity: Floats, source: Floats) -> Floats:
        fields = self._basis @ self._in_triangles(velocity)
        u, first_slope, second_slope = fields.reshape(2, 3, *self._areas.shape).swapaxes(0, 1)
        # The velocity along each triangle's own two axes, times the area of each point.
        along = self._metric[0] * u[0]
        along += self._metric[1] * u[1]
        force = self._values @ self._in_triangles(source)
        force *= self._areas
        force -= along[0] * first_slope
        force -= along[1] * second_slope
        load: Floats = self._assembly @ (self._values.T @ force).ravel()
        return load

    def _in_triangles(self, vector: Floats) -> Floats:
        return vector.take(self._unknowns) * self._signs
