"""L-BFGS with the EM step as its preconditioner.

One pass gives the EM step and, from the same statistics, the exact gradient. L-BFGS needs its first guess H at the
inverse Hessian only as H·gradient and H·(change of gradient): the EM step and its change stand in for both.
Compare Jamshidian and Jennrich (1997).

A place is (4, width): a run's position, EM step, gradient and direction. A memory is (depth, 3, width), a ring of
lessons: a move, and the falls of the EM step and of the gradient over it.
"""

from typing import Any

import numpy as np
from numba import njit

from emcli.runtime.compiled import JIT
from emcli.runtime.lanes import flat, on_stack, past

_REACH = 1.0  # the furthest a coordinate moves in one leap, unless EM itself moves it further
_TRIES = 3  # ever shorter leaps before a plain step
_NEAR_ZERO, _REVIVED, _REVIVALS = 3e-3, 1e-2, 8


def learn() -> Any:
    @njit(**JIT)
    def run(
        states: Any, places: Any, memories: Any, arrivals: Any, accepted: Any, leapt: Any, rooted: Any, enough: float,
        spare: Any, targets: Any,
    ) -> float:  # fmt: skip
        """Learn from one pass, and set the target of each run's next leap.

        arrivals (3, runs, width) has the position, EM update and gradient of the points that were tried. A gain
        below `enough` would end the climb. `spare` has room for a lesson.
        """
        runs, depth, _, width = memories.shape
        lesson, shares = flat(spare), on_stack(depth)
        for i in range(runs):
            state, place, memory = states[i], flat(places[i]), flat(memories[i])
            if accepted[i]:
                slope, curved = _arrive(place, flat(arrivals[0, i]), runs * width, width, lesson)
                for n in range(3 * width if curved else 0):
                    memory[state.lessons % depth * 3 * width + n] = lesson[n]
                state.lessons += curved
                gain = _direct(place, memory, state.lessons, depth, width, lesson, shares)
                # Where the slope did not ease, no quadratic model has a top: on such a plateau, stride out.
                plateau = not curved and slope > 1e-4 * enough
                state.length = 3 * max(state.length, 1.0) if plateau and leapt[i] else 1.0
                state.to_come, state.failures, state.waiting = np.inf if plateau else abs(gain), 0, state.waiting - 1
                if state.to_come < enough and state.revivals < _REVIVALS and _revive(place, width, rooted):
                    state.to_come, state.waiting, state.revivals = np.inf, 0, state.revivals + 1
            else:
                state.length, state.failures = 0.3 * state.length, state.failures + leapt[i]
                state.lessons = state.lessons if state.failures < _TRIES else 0
            finite = _aim(state, place, width, flat(targets[i]))
            state.ready = finite and state.waiting <= 0 and state.failures < _TRIES
        return 0.0

    return run


@njit(**JIT)
def _parts(vectors: Any, width: int) -> tuple[Any, Any, Any, Any]:
    return vectors, past(vectors, width), past(vectors, 2 * width), past(vectors, 3 * width)


@njit(**JIT)
def _dot(a: Any, b: Any, width: int) -> float:
    total = 0.0
    for n in range(width):
        total += a[n] * b[n]
    return total


@njit(**JIT)
def _add(a: Any, factor: float, b: Any, width: int) -> None:
    for n in range(width):
        a[n] += factor * b[n]


@njit(**JIT)
def _arrive(place: Any, arrival: Any, stride: int, width: int, lesson: Any) -> tuple[float, bool]:
    """Move there. Returns the slope at the start of the move, and whether it eased, as it must in a lesson."""
    position, step, gradient, direction = _parts(place, width)
    new_position, update, new_gradient, _ = _parts(arrival, stride)
    move, step_fall, fall, _ = _parts(lesson, width)
    for n in range(width):
        direction[n] = update[n] - new_position[n]
        move[n], step_fall[n], fall[n] = (
            new_position[n] - position[n],
            step[n] - direction[n],
            gradient[n] - new_gradient[n],
        )
        position[n], step[n], gradient[n] = new_position[n], direction[n], new_gradient[n]
    curvature = _dot(move, fall, width)
    slope = _dot(move, gradient, width) + curvature
    return slope, curvature > 1e-10 * abs(slope) and _dot(step, step, width) < np.inf


@njit(**JIT)
def _direct(place: Any, memory: Any, lessons: int, depth: int, width: int, rest: Any, shares: Any) -> float:
    """The two loops, which turn the EM step into the direction. Returns the gain that the quadratic model expects."""
    _, step, gradient, direction = _parts(place, width)
    oldest = max(lessons - depth, 0)
    for n in range(width):
        rest[n] = gradient[n]
    for number in range(lessons - 1, oldest - 1, -1):
        move, step_fall, fall, _ = _parts(past(memory, number % depth * 3 * width), width)
        shares[number % depth] = share = _dot(move, rest, width) / _dot(move, fall, width)
        _add(rest, -share, fall, width)
        _add(direction, -share, step_fall, width)
    for number in range(oldest, lessons):
        move, _, fall, _ = _parts(past(memory, number % depth * 3 * width), width)
        _add(direction, shares[number % depth] - _dot(fall, direction, width) / _dot(move, fall, width), move, width)
    for n in range(0 if _dot(direction, gradient, width) > 0 else width):
        direction[n] = step[n]
    return _dot(direction, gradient, width)


@njit(**JIT)
def _revive(place: Any, width: int, rooted: Any) -> bool:
    """A probability that sank near zero and now grows gains too little to show, but the climb is not over."""
    (position, step, _, direction), found = _parts(place, width), False
    for n in range(width):
        if rooted[n] and position[n] < _NEAR_ZERO and step[n] > 5e-4 * position[n]:
            for other in range(0 if found else width):
                direction[other] = 0.0
            direction[n], found = _REVIVED - position[n], True
    return found


@njit(**JIT)
def _aim(state: Any, place: Any, width: int, target: Any) -> bool:
    """Returns whether the target is finite."""
    position, step, _, direction = _parts(place, width)
    for n in range(width):
        reach = abs(step[n]) if abs(step[n]) > _REACH else _REACH
        if state.length * abs(direction[n]) > reach:
            state.length = reach / abs(direction[n])
    for n in range(width):
        target[n] = position[n] + state.length * direction[n]
    return _dot(target, target, width) < np.inf
