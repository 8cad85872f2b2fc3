"""Leaps for several runs at once, in the layout's coordinates. The method is in accelerate_kernel.py."""

from collections.abc import Sequence

import numpy as np

from emcli.data.batch import Array
from emcli.engine.problem import Points, Problem
from emcli.params import Params, stack
from emcli.runtime.compiled import kernel

_MEMORY = 20
_MEMORY_NUMBERS = 4_000_000  # a model with very many parameters remembers fewer steps
_WARM_UP = 3  # plain steps first: they are sure, and large
_STATE = np.dtype(
    [
        ("ready", np.int64),  # to leap
        ("length", float),  # of the leap, as a multiple of its direction
        ("to_come", float),  # the gain that the quadratic model still expects
        ("waiting", np.int64),  # plain steps before the first leap
        ("failures", np.int64),  # of leaps, in a row
        ("lessons", np.int64),
        ("revivals", np.int64),
    ]
)
_learn = kernel("emcli.engine.accelerate_kernel", "learn")


class Accelerator:
    """Proposes leaps, and learns from every accepted step."""

    def __init__(
        self, problem: Problem, here: Points, pasts: Sequence[tuple[int, Array | None]], enough: float
    ) -> None:
        """Each run's past is the steps that it has taken, and what `recall` gave for it, perhaps on a sample."""
        self.problem, self.enough = problem, enough
        runs, width = len(pasts), len(problem.layout.rooted)
        depth = min(max(_MEMORY_NUMBERS // max(runs * width, 1), 4), _MEMORY)
        self.states, self.places = np.zeros(runs, _STATE), np.full((runs, 4, width), np.nan)
        self.memories, self.targets = np.empty((runs, depth, 3, width)), np.empty((runs, width))
        self.spare = np.empty((3, width))
        self.units = np.array([[1], [1], [here.stats["n"][0]]])  # Curvature grows with the data.
        self.states["waiting"] = [1 + max(_WARM_UP - steps, 1) for steps, _ in pasts]
        for index, (_, memory) in enumerate(pasts):
            if memory is not None:
                lessons = min(len(memory), depth)
                self.memories[index, :lessons] = memory[len(memory) - lessons :] * self.units
                self.states["lessons"][index], self.states["waiting"][index] = lessons, 0
        self.learn(here, [True] * runs, [False] * runs)

    @property
    def ready(self) -> list[int]:
        return self.states["ready"].tolist()

    @property
    def to_come(self) -> list[float]:
        return self.states["to_come"].tolist()

    def leap(self, here: Points) -> Params:
        return self.problem.layout.decode(self.targets, here.params)

    def learn(self, there: Points, accepted: list[bool], leapt: list[bool]) -> None:
        arrivals = np.empty((3, *self.targets.shape))
        if any(accepted):
            arrivals[:2] = self.problem.layout.encode(stack([there.params, there.update])).reshape(arrivals[:2].shape)
            arrivals[2] = self.problem.gradient(there)
        known, rooted = (self.states, self.places, self.memories), self.problem.layout.rooted
        _learn(*known, arrivals, accepted, leapt, rooted, self.enough, self.spare, self.targets)

    def recall(self, index: int) -> Array:
        """One run's lessons, oldest first, for one observation."""
        lessons, memory = self.states["lessons"][index], self.memories[index]
        return memory[np.arange(max(lessons - len(memory), 0), lessons) % len(memory)] / self.units

    def keep(self, runs: list[int]) -> None:
        self.states, self.places = self.states.take(runs), self.places.take(runs, axis=0)
        self.memories, self.targets = self.memories.take(runs, axis=0), self.targets.take(runs, axis=0)
