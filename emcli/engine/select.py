"""The choice among numbers of components and covariance structures."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Protocol, TypeVar

from emcli.errors import InputError
from emcli.monitor import Monitor
from emcli.options import Options

MOST_BY_DEFAULT = 12
_USUAL = 5  # values of k, where none is given
_PATIENCE = 2  # values of k in a row that fail to improve
_FULL_EFFORT = 12  # With more candidates than this, they share the effort, and the best few are searched again.
_SECOND_LOOKS = 2


class Judged(Protocol):
    @property
    def options(self) -> Options: ...

    @property
    def rank(self) -> tuple[bool, float]:
        """Whether it is unsound, and its criterion. Lower is better."""


J = TypeVar("J", bound=Judged)


def compare(fit: Callable[[Options, float], J], options: Options, fewest: int, monitor: Monitor) -> list[J]:
    """Every candidate that can be fitted. `fit` takes options with one k and one covariance, and a share of effort."""
    ks = options.k or range(fewest, max(fewest, MOST_BY_DEFAULT) + 1)
    total = (len(options.k) if options.k else _USUAL) * len(options.covariance or [None])
    effort = min(1.0, max(_FULL_EFFORT / total, 0.15))
    fitted: list[J] = []
    refusals: list[InputError] = []
    for k in ks:
        for candidate in _candidates(options, k):
            monitor.stage(", ".join([f"k = {k}", *(candidate.covariance or ())]))
            try:
                fitted.append(fit(candidate, effort))
            except InputError as refusal:
                refusals.append(refusal)
        if not options.k and (not fitted or k - best(fitted).options.components >= _PATIENCE):
            break
    if not fitted:
        raise refusals[0]
    if options.k and refusals:
        monitor.warn(f"{len(refusals)} of the candidates cannot be fitted. The first: {refusals[0]}")
    if effort < 1 and options.starts is None:
        for leader in sorted(fitted, key=lambda each: each.rank)[:_SECOND_LOOKS]:
            fitted[fitted.index(leader)] = best([fit(leader.options, 1.0), leader])
    if not options.k and best(fitted).options.components + _PATIENCE > ks[-1]:
        monitor.warn(
            f"k stopped growing at {ks[-1]}, before it had twice failed to improve. Give a wider range with -k."
        )
    monitor.stage("")
    return fitted


def best(candidates: list[J]) -> J:
    """Of candidates that are level but for rounding, the first."""
    unsound, lowest = min(each.rank for each in candidates)
    return next(each for each in candidates if each.rank <= (unsound, lowest + 1e-6))


def _candidates(options: Options, k: int) -> Iterator[Options]:
    for covariance in options.covariance or [None]:
        yield replace(options, k=(k,), covariance=covariance and (covariance,))  # type: ignore[arg-type]
