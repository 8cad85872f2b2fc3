"""L-BFGS with the EM step as its preconditioner, for several starts at once.

One pass gives the EM step and, from the same statistics, the exact gradient. L-BFGS needs its first guess H at the
inverse Hessian only as H·gradient and H·(change of gradient): the EM step and its change stand in for both.
Compare Jamshidian and Jennrich (1997).
"""

from collections.abc import Sequence

import numpy as np

from emcli.data.batch import Array
from emcli.domains import triangle
from emcli.engine.problem import Points, Problem
from emcli.params import Params, stack

_MEMORY = 20
_MEMORY_NUMBERS = 4_000_000  # a model with very many parameters remembers fewer steps
_REACH = 1.0  # the furthest a coordinate moves in one leap, unless EM itself moves it further
_WARM_UP = 3  # plain steps first: they are sure, and large
_TRIES = 3  # ever shorter leaps before a plain step
_NEAR_ZERO, _REVIVED, _REVIVALS = 3e-3, 1e-2, 8


class Accelerator:
    """Proposes leaps, and learns from every accepted step. All its arrays run over starts."""

    def __init__(self, problem: Problem, here: Points, memories: Sequence[Array | None]) -> None:
        """`memories` are what `recall` gave for the same starts on a sample of this data."""
        self.problem = problem
        self.position, self.step, self.gradient = self._locate(here)
        starts, width = self.position.shape
        depth = int(np.clip(_MEMORY_NUMBERS // max(starts * width, 1), 4, _MEMORY))
        # Oldest first: moves, falls of the gradient, and falls of the EM step. Empty places are zeros.
        self.memory = np.zeros((starts, 3, depth, width))
        self.lessons = 0
        self.direction = self.step
        self.to_come = np.full(starts, np.inf)  # the gain that the quadratic model still expects
        self.length = np.ones(starts)
        self.failures = np.zeros(starts, int)
        self.waiting = np.full(starts, _WARM_UP)
        self.revivals = np.zeros(starts, int)
        self.n = float(here.stats["n"][0])
        for start, memory in enumerate(memories):
            if memory is not None:
                self.memory[start, :, -memory.shape[1] :] = memory[:, -depth:] * np.array([1, self.n, 1])[:, None, None]
                self.waiting[start], self.lessons = 0, depth
        if self.lessons:
            self.direction = self._direction()

    def recall(self, start: int) -> Array:
        """What one start has learned. Curvature grows with the data, so it is given for one observation."""
        return self.memory[start] / np.array([1, self.n, 1])[:, None, None]

    def keep(self, starts: Array) -> None:
        for name, array in vars(self).items():
            if isinstance(array, np.ndarray):
                setattr(self, name, array[starts])

    @property
    def ready(self) -> Array:
        return (self.waiting <= 0) & (self.failures < _TRIES) & np.isfinite(self.direction).all(1)

    def leap(self, here: Points) -> Params:
        room = np.maximum(_REACH, abs(self.step)) / abs(self.direction)
        self.length = np.minimum(self.length, room.min(1, initial=np.inf))
        return self.problem.layout.decode(self.position + self.length[:, None] * self.direction, here.params)

    def learn(self, here: Points, accepted: Array, leapt: Array, enough: float) -> None:
        """`here` has moved where accepted. A gain below `enough` would end the climb."""
        failed = leapt & ~accepted
        self.memory[failed & (self.failures == _TRIES - 1)] = 0
        self.failures = np.where(accepted, 0, self.failures + failed)
        self.waiting = self.waiting - accepted
        if not accepted.any():
            self.length = 0.3 * self.length
            return
        position, step, gradient = self._locate(here)
        move, fall = position - self.position, self.gradient - gradient
        slope, curvature = np.vecdot(move, self.gradient), np.vecdot(move, fall)
        curved = accepted & (curvature > 1e-10 * abs(slope)) & np.isfinite(step).all(1)
        lesson = np.array([move, fall, self.step - step]).swapaxes(0, 1)[:, :, None]
        learned = np.concatenate([self.memory[:, :, 1:], lesson], axis=2)
        learned[~curved] = self.memory[~curved]
        self.memory, self.lessons = learned, self.lessons + 1
        self.position, self.step, self.gradient = position, step, gradient

        direction = self._direction()
        # Where the slope did not ease, no quadratic model has a top: on such a plateau, stride out.
        flat = accepted & ~curved & (slope > 1e-4 * enough)
        length = np.where(flat & leapt, 3 * np.maximum(self.length, 1), 1.0)
        to_come = np.where(flat, np.inf, abs(np.vecdot(direction, gradient)))
        self._revive(direction, to_come, accepted & (to_come < enough))
        self.direction = np.where(accepted[:, None], direction, self.direction)
        self.to_come = np.where(accepted, to_come, self.to_come)
        self.length = np.where(accepted, length, 0.3 * self.length)

    def _locate(self, points: Points) -> tuple[Array, Array, Array]:
        both = self.problem.layout.encode(stack([points.params, points.update]))
        position, update = both.reshape(2, len(both) // 2, -1)
        return position, update - position, self.problem.gradient(points)

    def _direction(self) -> Array:
        """The two loops of L-BFGS, each written as one triangular system."""
        depth = max(1, min(self.memory.shape[2], self.lessons))
        moves, falls, step_falls = self.memory[:, :, -depth:].swapaxes(0, 1)
        products = (moves @ falls.mT) * triangle(depth).T
        curvatures = products.diagonal(axis1=1, axis2=2)[..., None]
        inverse = np.linalg.inv(products + np.eye(depth) * (curvatures == 0))
        first = inverse @ (moves @ self.gradient[..., None])
        direction = self.step[..., None] - step_falls.mT @ first
        direction = (direction + moves.mT @ (inverse.mT @ (curvatures * first - falls @ direction)))[..., 0]
        return np.where((np.vecdot(direction, self.gradient) > 0)[:, None], direction, self.step)

    def _revive(self, direction: Array, to_come: Array, ending: Array) -> None:
        """A probability that sank near zero and now grows gains too little to show, but the climb is not over."""
        if not ending.any():
            return
        position = self.position
        rising = self.problem.layout.rooted & (position < _NEAR_ZERO) & (self.step > 5e-4 * position)
        revived = ending & rising.any(1) & (self.revivals < _REVIVALS)
        direction[revived] = np.where(rising, _REVIVED - position, 0)[revived]
        to_come[revived] = np.inf
        self.waiting[revived] = 0
        self.revivals += revived
