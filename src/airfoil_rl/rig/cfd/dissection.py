"""Solves one symmetric finite-element system again and again, by nested dissection.

On a few thousand unknowns, a library's sparse triangular solve spends its time on indexing. Here
the mesh is cut into patches, and all patches of one size are eliminated in one batch of dense
products in single precision, which stay in the processor's cache.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from airfoil_rl.task.rows import Floats

Indices = NDArray[np.intp]

UNKNOWNS_PER_PATCH = 64
CUTS_PER_LEVEL = 2
CUT_DIRECTIONS = 8


class _Level(NamedTuple):
    """Each row is one patch, padded with a spare unknown that stays 0."""

    inner: Indices
    rim: Indices
    """Flat. The unknowns of later levels that the inner ones depend on."""
    both: Indices
    solution: Floats
    """Gives the inner unknowns from their loads and the rim's values."""
    coupling: Floats
    """The part of that which multiplies the rim's values."""


class NestedDissection:
    def __init__(
        self,
        matrix: sparse.csr_array,
        free: NDArray[np.bool_],
        element_unknowns: Indices,
        centres: NDArray[np.float64],
    ) -> None:
        """Unknowns that are not `free` are held at 0. The last two have a row per element."""
        self._size = size = len(free)
        self._is_free = np.append(free, False).astype(np.float32)
        cuts = max(0, round(math.log2(size / UNKNOWNS_PER_PATCH)))
        patches = _patches(element_unknowns, centres, cuts)[:, None]
        first, last = np.full(size, 2**cuts), np.zeros(size, int)
        np.minimum.at(first, element_unknowns, patches)
        np.maximum.at(last, element_unknowns, patches)

        self._levels: list[_Level] = []
        left = free.copy()
        for undone in (*range(0, cuts, CUTS_PER_LEVEL), cuts):
            # Undoing cuts joins patches, and makes the unknowns between them inner ones.
            is_inner = left & (first >> undone == last >> undone)
            # A corner's pressure may meet no inner velocity, and must wait for the next level.
            is_inner &= abs(matrix) @ is_inner > 0
            owners = np.where(is_inner, first >> undone, -1)
            groups = [np.flatnonzero(owners == each) for each in np.unique(owners[is_inner])]
            # So must a whole patch whose shape leaves a pattern of pressure undetermined.
            groups = [each for each in groups if undone == cuts or _is_regular(matrix, each)]
            if groups:
                left[np.concatenate(groups)] = False
                matrix = self._eliminate(matrix, groups, left)

    def solve(self, load: Floats) -> Floats:
        x = np.zeros(self._size + 1, np.float32)
        x[:-1] = load
        x *= self._is_free
        for level in self._levels[:-1]:
            passed_on = x.take(level.inner)[:, None, :] @ level.coupling
            np.add.at(x, level.rim, passed_on.ravel())
        for level in reversed(self._levels):
            x[level.inner] = (level.solution @ x.take(level.both)[:, :, None])[:, :, 0]
        return x[:-1]

    def _eliminate(
        self, matrix: sparse.csr_array, groups: list[Indices], left: NDArray[np.bool_]
    ) -> sparse.csr_array:
        """Add a level, and return the Schur complement on the unknowns that are left."""
        rows = [matrix[group] for group in groups]
        rims = [np.intersect1d(each.indices, np.flatnonzero(left)) for each in rows]
        inner, rim = self._padded(groups), self._padded(rims)
        width = inner.shape[1]
        solution = np.zeros((*inner.shape[:1], width, width + rim.shape[1]), np.float32)
        entries = []
        for block, own_rows, group, own_rim in zip(solution, rows, groups, rims, strict=True):
            inverse = np.linalg.inv(own_rows[:, group].toarray())
            to_rim = own_rows[:, own_rim].toarray()
            coupling = -inverse @ to_rim
            block[: len(group), : len(group)] = inverse
            block[: len(group), width : width + len(own_rim)] = coupling
            at = np.meshgrid(own_rim, own_rim, indexing="ij")
            entries.append([each.ravel() for each in (to_rim.T @ coupling, *at)])
        self._levels.append(
            _Level(inner, rim.ravel(), np.hstack((inner, rim)), solution, solution[:, :, width:])
        )
        values, *places = map(np.concatenate, zip(*entries, strict=True))
        return matrix + sparse.csr_array((values, places), shape=matrix.shape)

    def _padded(self, lists: list[Indices]) -> Indices:
        table = np.full((len(lists), max(map(len, lists))), self._size)
        for row, each in zip(table, lists, strict=True):
            row[: len(each)] = each
        return table


def _is_regular(matrix: sparse.csr_array, unknowns: Indices) -> bool:
    block = matrix[unknowns][:, unknowns].toarray()
    return bool(np.linalg.matrix_rank(block, hermitian=True) == len(unknowns))


def _patches(element_unknowns: Indices, centres: NDArray[np.float64], cuts: int) -> Indices:
    """Each element's patch, with one bit per cut. Each cut halves a patch where it is narrowest."""
    angles = np.arange(CUT_DIRECTIONS) * math.pi / CUT_DIRECTIONS
    positions = np.column_stack((np.cos(angles), np.sin(angles))) @ centres.T

    def shared(halves: list[Indices]) -> int:
        return len(np.intersect1d(element_unknowns[halves[0]], element_unknowns[halves[1]]))

    groups = [np.arange(len(centres))]
    for _ in range(cuts):
        choices = (
            [np.array_split(group[np.argsort(along[group])], 2) for along in positions]
            for group in groups
        )
        groups = [half for each in choices for half in min(each, key=shared)]
    patches = np.empty(len(centres), np.intp)
    for number, group in enumerate(groups):
        patches[group] = number
    return patches
