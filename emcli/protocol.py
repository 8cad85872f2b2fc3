"""What the engine asks of a model, and what mixtures and HMMs ask of a family.

The M-step needs only expected sufficient statistics, and statistics add. So a model says how to get statistics from
a shard and parameters from statistics, and everything else is written once. Models and families are immutable, and
hold no data and no fitted state. Parameters are in the user's units.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array, Batch, Cells, Source
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.data.shards import Shards
from emcli.errors import InputError
from emcli.frozen import frozen
from emcli.monitor import Monitor
from emcli.options import Options
from emcli.params import Block, Fixed, Layout, Params, Path, Stats, n_starts

Flaws: TypeAlias = list[str | None]  # for each start, why it is unsound and what to do about it


@frozen
class Plan:
    """How the engine should go about a model."""

    cost: float  # rough nanoseconds for one start and one row of a shard; it shares out the search's effort
    sample: int | None  # the fewest rows on which a search makes sense; None: always search on all the data
    starts: int = 200  # by default, where they are cheap
    window: int | None = None  # a sample may cut a longer unit to this many rows
    smooth: bool = True  # it has a gradient, so it can be accelerated
    exact: bool = True  # its M-step never lowers the objective, so an impossible one means a collapse
    outcomes: float = np.inf  # how many different rows there can be, which bounds what can be identified
    distinct: bool = True  # every component needs a distinct row
    measure: str = "log_likelihood"  # the name of sign × stats["value"]
    sign: int = 1
    unit: float = 1.0  # a large change of the objective for one observation; tolerances are in this unit
    tol: float = 1e-9
    max_iter: int = 20_000


class Shard(Protocol):
    """Rows in the form that suits a model's E-step."""

    @property
    def size(self) -> int:
        """The rows that a pass goes through; fewer than were read, where equal rows are merged."""


class Inference(NamedTuple):
    """One start's view of a run of rows, in their order and without their weights."""

    values: Array  # the log-likelihood of each unit (row, case or sequence) that ends in this run
    posteriors: Array | None = None  # (k, rows or cases), where there is one set of components
    weights: Array | None = None  # of each column of the posteriors; 0 where nothing was observed


def largest_first(stats: Stats) -> Array:
    return np.argsort(-stats["sizes"][0], kind="stable")


class Model(Protocol):
    layout: Layout
    plan: Plan
    labels: Mapping[Path, Any]  # what stands beside the numbers in a result; None where `derive` gives it

    def prepare(self, rows: Rows) -> Shard:
        """Once for each shard. It refuses values that the model cannot have produced."""

    def start(self, sample: Rows, count: int, rng: Generator) -> Params:
        """`count` starts of varied kinds, the most dependable kind first."""

    def vary(self, params: Params, sample: Rows, count: int, rng: Generator) -> Params | None:
        """Starts that differ from one optimum in a few components, where that can help."""
        return None

    def loosen(self, params: Params) -> Params:
        """An optimum of a sample as a start on more data, which may hold what the sample gave no chance."""
        return params

    def expect(self, params: Params, shard: Any) -> Stats:
        """Expected statistics. Among them: "value", the objective; "n", the observations; "sizes", if it has any."""

    def nat(self, objective: float, n: float) -> float:
        """How much of such an objective of `n` observations is worth one unit of log-likelihood."""
        return 1.0

    def prior(self, params: Params) -> Stats:
        """The prior as pseudo-cases: one more shard, counted once, whose "value" is the log prior."""
        return {}

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params:
        """Better parameters, not necessarily the best. The engine restores fixed entries, and halves a step that falls.

        `fixed` matters only where one parameter's estimate depends on another's.
        """

    def gradient(self, params: Params, stats: Stats) -> Params:
        """Of the objective, by what each block's domain says."""
        return {}

    def flaws(self, params: Params, stats: Stats, fixed: Fixed) -> Flaws:
        return [None] * n_starts(params)

    # The rest take one start.

    def canonical(self, params: Params, stats: Stats) -> Params:
        """The same fit in the standard order."""
        return self.layout.permute(params, largest_first(stats))

    def derive(self, params: Params, stats: Stats) -> Mapping[Path, Any]:
        """What a result shows beside the parameters, computed from them."""
        return {}

    def expected_counts(self, stats: Stats) -> Any:
        """For a trace file: of each component."""
        return stats["sizes"][0].tolist()

    def figures(self, params: Params, stats: Stats) -> dict[str, Any]:
        """Its own entries under "fit" in a result, and the output of `score`."""
        return {self.plan.measure: self.plan.sign * float(stats["value"][0])}

    def assess(self, params: Params, rows: Rows) -> Stats:
        """The statistics of rows that it need not have been fitted to, from which `figures` makes their score."""
        return self.expect(params, self.prepare(rows))

    def examine(self, params: Params, data: Shards[Rows]) -> dict[str, Any]:
        """Its own entries under "fit" that take another look at the data."""
        return {}

    def cautions(self, params: Params, stats: Stats, data: Shards[Rows]) -> list[str]:
        """What the user should know about a sound fit."""
        return []

    def infer(self, params: Params, rows: Rows) -> Iterator[Inference]: ...

    def predict(self, params: Params, rows: Rows, brief: bool) -> Iterator[tuple[Array, dict[str, Cells]]]:
        """Columns for the user, in runs, each with the input row that every line speaks of. If `brief`, the
        label alone will do."""

    def impute(self, params: Params, rows: Rows) -> dict[str, Array]:
        """Encoded columns with a best value in every row: the conditional mean, or the likeliest category."""
        raise InputError("This model has no cells to fill in, so impute does not apply to it.")

    def simulate(self, params: Params, template: Rows, rng: Generator) -> dict[str, Array]:
        """Encoded columns for the rows of `template`, which gives the units and any predictors."""


class Stateful(Model):
    """A model whose E-step also updates estimates that a shard keeps for its own units, in the array `state`.

    So the shards serve one start at a time, and no pass can be repeated, left out or taken back. Those estimates are
    not saved: `assess` makes them anew, and as they have no honest count, the recipe names a `held_out` figure.
    Of its statistics, only "value", "n" and "sizes" outlive a pass.
    """

    def settle(self, params: Params | None, shard: Any) -> None:
        """Make the shard's state suit these parameters, whatever it was. Without any, make it neutral."""
        raise NotImplementedError

    def warm_up(self, data: Shards[Rows]) -> "Stateful | None":
        """A model with the same parameters and shards, in which each start first climbs as far as its plan says."""
        return None


Tally: TypeAlias = Callable[[Array], Stats]
Density: TypeAlias = Callable[[Any], tuple[Array, Tally]]


class Family(Protocol):
    """The distribution of some columns in each of k components. Missing cells are its own business.

    The names of its blocks and statistics are its own, so that families can stand side by side in a product.
    """

    columns: tuple[str, ...]  # those it models
    blocks: Mapping[str, Block]
    labels: Mapping[Path, Any]
    width: int  # numbers in its working arrays for one row and one start, which sets the size of a block
    cost: float  # rough nanoseconds for the same
    given: tuple[str, ...] = ()  # columns that it reads but does not model: trials, predictors
    fewest: int = 1  # rows that determine a component
    outcomes: float = np.inf  # how many different rows it can tell apart
    exact: bool = True  # its M-step reaches the maximum at once, and never needs halving

    def check(self, rows: Rows) -> None:
        """Refuse a value outside the support, naming its place."""
        return

    def prepare(self, rows: Rows) -> Any:
        """A block of rows that is small enough to stay in cache, in the form that `density` takes."""

    def features(self, rows: Rows) -> Array:
        """(features, rows) without gaps, in which nearness suggests one component. Starts are made from it.

        It refuses rows from which no start can be made, such as collinear ones.
        """
        return np.empty((0, rows.size))

    def neutral(self) -> Params:
        """One start in which every component looks like the whole data."""

    def density(self, params: Params) -> Density:
        """A function from a prepared block to its log densities (starts, k, rows), which the caller may overwrite,
        and to a tally, which turns weighted posteriors of that shape into statistics."""

    def prior(self, params: Params, share: float) -> Stats:
        """`share` pseudo-cases for each component, with their log-likelihood as "value". Linear in `share`."""

    def maximize(self, params: Params, stats: Stats, fixed: Fixed) -> Params: ...

    def gradient(self, params: Params, stats: Stats) -> Params: ...

    def flaws(self, params: Params, stats: Stats, fixed: Fixed) -> Flaws:
        return [None] * n_starts(params)

    def permute(self, params: Params, order: Array) -> Params:
        """Its own blocks, with component order[i] in place i."""
        return Layout(self.blocks).permute({name: params[name] for name in self.blocks}, order)

    def derive(self, params: Params, stats: Stats) -> Mapping[Path, Any]:
        return {}

    def cautions(self, params: Params, stats: Stats) -> list[str]:
        return []

    def impute(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Array]:
        """As a model's, given the posteriors (k, rows)."""
        return {}

    def predict(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Cells]:
        """What it adds to the output of `predict` for each row, as a regression does."""
        return {}

    def simulate(self, params: Params, template: Rows, components: Array, rng: Generator) -> dict[str, Array]:
        """As a model's, given each row's component."""
        return {}


class Recipe(NamedTuple):
    """How a model comes from files and options."""

    read: Callable[[Source, Options, Monitor, Collection[str]], Iterator[Batch]]
    # Which columns in which roles; and the options with the model's defaults filled in.
    choose: Callable[[Shards[Batch], Options, Monitor], tuple[Schema, Options]]
    # For one k and one covariance. A saved fit is rebuilt from the same two arguments.
    build: Callable[[Schema, Options], Model]
    needs_k: bool = False
    unit: str = "case"  # what a run of rows is called
    held_out: str | None = None  # the figure, lower is better, that chooses k on units kept out of the fit; None: BIC
    # Where rows and cells would mean nothing to the user: the counts that describe the data, by plural nouns.
    census: Callable[[Shards[Rows]], dict[str, int]] | None = None
