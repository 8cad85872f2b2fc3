"""The rules of timing, shared by both sides. Timed scripts import this, so it loads next to nothing."""

import itertools
import json
import os
from collections.abc import Callable, Iterator
from time import perf_counter

QUICK_VARIABLE = "EMCLI_BENCHMARK_QUICK"
REPEATS = 3
SLOW = 2.0  # seconds, after which a measurement is not repeated
VERY_SLOW = 5.0  # seconds, after which a peer gains nothing from a warm-up
SHORT_RUN = 2  # iterations; pyAgrum takes no fewer

# A fit capped at some iterations. It returns how many it made, and a function that gives its log-likelihood.
CappedFit = Callable[[int], tuple[int, Callable[[], float]]]


def quick() -> bool:
    return QUICK_VARIABLE in os.environ


def timed(function, *arguments):
    began = perf_counter()
    result = function(*arguments)
    return perf_counter() - began, result


def warmed(measure, *, compiles: bool):
    """Measure after a warm-up. A very slow one serves as the measurement, unless it may have compiled kernels."""
    seconds, result = timed(measure)
    return result if seconds > VERY_SLOW and not compiles else measure()


def median(first: float, measure: Callable[[], float], cost: float) -> float:
    """The median of a few measurements, or the first alone where one costs many seconds."""
    if quick() or cost > SLOW:
        return first
    return sorted([first, *(measure() for _ in range(REPEATS - 1))])[REPEATS // 2]


def report(value: Callable[[], object], **fields) -> None:
    """Print a script's result. Working out `value` is for the table's sake, so its time is taken off again."""
    untimed, result = timed(value)
    print(json.dumps({"value": result, "untimed": untimed, **fields}), flush=True)


def seconds_of(function, *, compiles: bool = False) -> float:
    first, _ = warmed(lambda: timed(function), compiles=compiles)
    return median(first, lambda: timed(function)[0], first)


def report_call(function, value: Callable[[], float], *, compiles: bool = False) -> None:
    report(value, seconds=seconds_of(function, compiles=compiles))


def report_pass(fit: CappedFit, *, compiles: bool = False) -> None:
    """Time one iteration as the difference between a long fit and a short one, in which their set-up cancels."""
    short, (few, value) = warmed(lambda: timed(fit, SHORT_RUN), compiles=compiles)
    # The difference must stand clear both of the clock's noise and of the set-up's.
    enough = 0.05 if quick() else min(max(0.4, short), 2.0)
    extra = 1 if short > VERY_SLOW else 3
    while True:
        long, (many, _) = timed(fit, SHORT_RUN + extra)
        if many - few != extra:
            raise SystemExit(f"asked for {extra} more iterations, but it made {many - few}")
        if long - short >= enough:
            break
        extra = int(extra * 1.3 * enough / max(long - short, enough / 6)) + 1

    def difference() -> float:
        return timed(fit, SHORT_RUN + extra)[0] - timed(fit, SHORT_RUN)[0]

    report(value, seconds=median(long - short, difference, long + short) / extra)


def climb(rounds: Callable[[int], Iterator[float]], target: float) -> None:
    """Try seeds 0, 1, 2, … until one comes within 0.01 of `target`.

    `rounds(seed)` yields the log-likelihood every few iterations. Knowing the target is a gift to the peer: it
    stops on arrival, and gives up a seed that would need a thousand more rounds at its present pace.
    """
    best = float("-inf")
    for seed in itertools.count():
        previous = float("-inf")
        for reached in rounds(seed):
            best = max(best, reached)
            print(json.dumps({"value": best}), flush=True)
            if reached >= target - 0.01:
                return
            if reached - previous < (target - reached) / 1000:
                break
            previous = reached
