"""The coefficients of a linear predictor: their coordinates, and the Newton step that improves them.

Coefficients are (starts, groups, q), and their information (starts, groups, q, q). A group is a component of a
regression, or one of several columns that have the same design.
"""

import numpy as np

from emcli.data.batch import Array
from emcli.domains import Domain
from emcli.families.linalg import diagonal, eigen
from emcli.frozen import frozen
from emcli.params import positions

_RIDGE = 1e-12  # of the diagonal: what the data does not determine stays where it is
_REACH = 3.0  # of one step from the origin, in logits
_RUNAWAY = 4.0  # logits


@frozen
class Coefficients(Domain):
    """Coordinates are the coefficients of centred, scaled predictors, and gradients are by them."""

    zero: Array  # (groups, q): references, and effects that the model does not have
    shared: Array  # (q,): one value for all the groups
    centring: Array  # (q, q): what each slope adds to each intercept, at the predictors' means
    center: Array  # of the intercepts
    scale: Array

    def encode(self, values: Array) -> Array:
        return (values - self.center + values @ self.centring) * self.scale

    def decode(self, coordinates: Array) -> Array:
        centred = np.where(self.zero, 0, np.where(self.shared, coordinates[:, :1], coordinates)) / self.scale
        return centred - centred @ self.centring + self.center

    def pull(self, values: Array, gradient: Array) -> Array:
        return np.where(self.shared, gradient.sum(1, keepdims=True), gradient)

    def used(self, shape: tuple[int, ...]) -> Array:
        return ~(self.shared & (np.arange(shape[0]) > 0)[:, None])

    def count(self, free: Array) -> int:
        return int((free & self.used(free.shape)).sum())

    def step(self, values: Array, gradient: Array, information: Array, free: Array, *, quadratic: bool) -> Array:
        """One Newton step in the free coefficients.

        Unless the objective is quadratic, the step is damped (Levenberg) so that it cannot go further than a reach.
        The damping vanishes with the gradient, and the reach grows with the coefficients, as separation needs.
        """
        coordinates = self.encode(values)
        here, gradient, information = self._system(coordinates, gradient, information, free)
        damping = _RIDGE * abs(diagonal(information)) + 1e-100
        if not quadratic:
            damping += _length(gradient) / (_REACH + _length(here) / 2)
        identity, sound = np.eye(gradient.shape[-1]), np.isfinite(damping.sum(-1))[..., None, None]
        system = np.where(sound, information + damping[..., None] * identity, identity)
        return coordinates + np.linalg.solve(system, gradient[..., None]).reshape(values.shape)

    def runaways(self, values: Array, information: Array, free: Array, n: float) -> Array:
        """Which coefficients of one start are on their way to infinity: far out, where the likelihood is flat."""
        here, _, information = self._system(self.encode(values), np.zeros(values.shape), information, free)
        curvatures, directions = eigen(information)
        flat = directions * (curvatures < min(1e-6 * n, 0.02))[..., None, :]
        return abs(flat @ (flat.mT @ here[..., None])).reshape(values.shape[1:]) > _RUNAWAY

    def _system(self, here: Array, gradient: Array, information: Array, free: Array) -> tuple[Array, Array, Array]:
        """Without what is fixed. Shared terms join the groups into one system; otherwise each has its own."""
        if self.shared.any():
            starts, places = len(here), positions(*free.shape)
            joint = np.zeros((starts, 1, free.size, free.size))
            for group, own in enumerate(np.where(self.shared, places[0], places)):
                joint[:, 0, own[:, None], own] += information[:, group]
            gradient, information = self.pull(here, gradient).reshape(starts, 1, -1), joint
            here, free = here.reshape(starts, 1, -1), (free & self.used(free.shape)).reshape(1, -1)
        both = free[:, :, None] & free[:, None, :]
        return here * free, gradient * free, np.where(both, information, np.eye(free.shape[1]))


def _length(vectors: Array) -> Array:
    return np.sqrt(np.vecdot(vectors, vectors))[..., None]
