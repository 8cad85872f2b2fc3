"""Regressions of a discrete response: counts, successes out of trials, and nominal or ordered categories."""

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array, Cells, Labels
from emcli.data.rows import Rows
from emcli.data.schema import Schema
from emcli.families.binomial import Bernoulli, Binomial
from emcli.families.categorical import draw
from emcli.families.linear import gaps_as_zero
from emcli.families.normal import Normal
from emcli.families.predictor import Contrasts, logits_of, times
from emcli.families.rates import log_factorial, require_counts
from emcli.families.regression import Regression, Responses, of_each_row, predictions
from emcli.families.softmax import softmax
from emcli.options import Options
from emcli.params import Params, Path, Stats
from emcli.protocol import Density, Tally

_HIGHEST = 300.0  # log mean: a component that is absurd for a row gets posterior 0 there, and 0 · ∞ must not arise
_LARGEST_DRAW = 1e18


class Counts(Regression):
    """Poisson. Means are multiples of what the overall rate gives, which keeps large counts from cancelling."""

    typical = np.ones(1), 1.0

    def __init__(self, schema: Schema, k: int, options: Options) -> None:
        self.exposure = options.exposure
        exposure = schema[self.exposure].mean if self.exposure else 1.0
        self.rate = rate if exposure > 0 and (rate := schema[options.response or ""].mean / exposure) > 0 else 1.0
        super().__init__(schema, k, options, Contrasts.single(1), np.log(self.rate))

    def check(self, rows: Rows) -> None:
        require_counts(rows, self.columns)
        if self.exposure:
            exposure = rows.columns[self.exposure]
            rows.require(self.exposure, exposure >= 0, "is negative. Give the exposure itself, not its logarithm.")
            possible = (exposure > 0) | ~(rows.columns[self.response] > 0)
            rows.require(self.exposure, possible, "is no exposure, but the row has events. Correct it.")

    def _sizes(self, rows: Rows) -> Array:
        return self.rate * (gaps_as_zero(rows.columns[self.exposure]) if self.exposure else np.ones(rows.size))

    def _outcomes(self, rows: Rows, observed: Array) -> tuple[Array, Array, Array]:
        counts, sizes = gaps_as_zero(rows.columns[self.response]), self._sizes(rows) * observed
        return counts[None], sizes, counts * np.log(sizes + (sizes == 0)) - log_factorial(counts)

    def _linearised(self, block: Responses) -> Array:
        return np.log((block.outcomes + 0.5) / (block.sizes + 0.5))

    def density(self, params: Params) -> Density:
        natural = self.predictor.natural(params)[:, :, 0]

        def density(block: Responses) -> tuple[Array, Tally]:
            logs = times(natural, block.design)
            means = np.exp(np.minimum(logs, _HIGHEST, out=logs))
            means *= block.sizes
            logs *= block.outcomes
            logs -= means
            logs += block.constants

            def tally(posteriors: Array) -> Stats:
                expected = (posteriors * means)[:, :, None]
                residuals = posteriors[:, :, None] * block.outcomes
                residuals -= expected
                return self.predictor.statistics(block.design, residuals, expected)

            return logs, tally

        return density

    def _means(self, params: Params, rows: Rows) -> Array:
        return np.exp(np.minimum(self._predictor(params, rows)[:, 0], _HIGHEST)) * self._sizes(rows)

    def simulate(self, params: Params, template: Rows, components: Array, rng: Generator) -> dict[str, Array]:
        means = of_each_row(self._means(params, template), components)
        return self._encoded(template, rng.poisson(np.minimum(means, _LARGEST_DRAW)))


class Logit(Regression):
    """Outcomes that exclude each other, counted in each row."""

    def density(self, params: Params) -> Density:
        natural = self.predictor.natural(params)

        def density(block: Responses) -> tuple[Array, Tally]:
            chances, logs = softmax(times(natural, block.design))
            logs *= block.outcomes
            return logs.sum(2) + block.constants, lambda posteriors: self._statistics(
                block.design, posteriors[:, :, None] * block.outcomes, chances
            )

        return density

    def _statistics(self, design: Array, counts: Array, chances: Array) -> Stats:
        return self.predictor.multinomial(design, counts, chances)

    def _chances(self, params: Params, rows: Rows) -> Array:
        """(k, outcomes, rows)"""
        return softmax(self._predictor(params, rows))[0]


class Successes(Logit):
    """Out of some trials, or of one. The family without predictors knows how to read and check them."""

    def __init__(self, schema: Schema, k: int, options: Options) -> None:
        super().__init__(schema, k, options, Contrasts.single(0, 1))
        self.plain = (Binomial if options.trials else Bernoulli)(self.columns, schema, k, options)
        self.typical = np.r_[1 - self.plain.overall, self.plain.overall], 1.0
        if self.column.categories:
            self.labels["success",] = self.column.categories[1]

    def _statistics(self, design: Array, counts: Array, chances: Array) -> Stats:
        """With two outcomes, the variance of one says it all."""
        expected = counts.sum(-2, keepdims=True) * chances
        return self.predictor.statistics(design, counts - expected, expected * chances[..., ::-1, :])

    def check(self, rows: Rows) -> None:
        self.plain.check(rows)

    def _outcomes(self, rows: Rows, observed: Array) -> tuple[Array, Array, Array]:
        successes, failures, orders = self.plain.prepare(rows)
        return np.stack([failures, successes]), successes + failures, orders

    def _linearised(self, block: Responses) -> Array:
        return np.diff(np.log(block.outcomes + 0.5), axis=0)

    def neutral(self) -> Params:
        return self.predictor.neutral(logits_of(self.typical[0])[1])

    def _trials(self, rows: Rows) -> Array:
        trials = self.plain.trials
        return gaps_as_zero(rows.columns[trials]) if isinstance(trials, str) else np.full(rows.size, trials)

    def _means(self, params: Params, rows: Rows) -> Array:
        return self._chances(params, rows)[:, 1] * self._trials(rows)

    def simulate(self, params: Params, template: Rows, components: Array, rng: Generator) -> dict[str, Array]:
        chances = of_each_row(self._chances(params, template)[:, 1], components)
        return self._encoded(template, rng.binomial(self._trials(template).astype(np.int64), chances))


class Categories(Logit):
    """A multinomial logit against the first category, or an adjacent-category logit."""

    def __init__(self, schema: Schema, k: int, options: Options) -> None:
        self.categories = list(schema[options.response or ""].categories or ())
        self.ordinal = options.family == "ordinal"
        super().__init__(schema, k, options, Contrasts.categories(len(self.categories), ordinal=self.ordinal))
        self.typical = np.array(self.column.proportions), 1.0
        self.labels["categories",] = self.categories
        if self.ordinal:
            self.labels["terms",] = self.design.terms

    def _fields(self) -> dict[Path, Array]:
        if self.ordinal:
            return {("intercepts",): self.predictor.intercepts, ("coefficients",): self.predictor.slopes[:, 0]}
        return {("coefficients",): self.predictor.table}

    def _outcomes(self, rows: Rows, observed: Array) -> tuple[Array, Array, float]:
        return rows.columns[self.response] == np.arange(len(self.categories))[:, None], observed, 0.0

    def _linearised(self, block: Responses) -> Array:
        return block.outcomes.astype(float)

    def neutral(self) -> Params:
        return self.predictor.neutral(logits_of(self.typical[0]))

    def _expected(self, params: Params, rows: Rows, posteriors: Array) -> Array:
        return (self._chances(params, rows) * posteriors[:, None]).sum(0).argmax(0)

    def predict(self, params: Params, rows: Rows, posteriors: Array) -> dict[str, Cells]:
        def likeliest(chances: Array) -> Labels:
            return Labels(self._where_usable(rows, chances.argmax(0)), self.categories)

        by_component = self._chances(params, rows)
        overall = (by_component * posteriors[:, None]).sum(0)
        chances = zip(self.categories, self._where_usable(rows, overall), strict=True)
        columns = predictions(likeliest(overall), [likeliest(each) for each in by_component])
        return columns | {f"probability_{category}": line for category, line in chances}

    def simulate(self, params: Params, template: Rows, components: Array, rng: Generator) -> dict[str, Array]:
        chances = of_each_row(self._chances(params, template), components)
        return self._encoded(template, draw(chances, np.arange(template.size), rng))


SCALES: dict[str, type[Normal | Counts | Successes | Categories]] = {
    "gaussian": Normal,
    "poisson": Counts,
    "bernoulli": Successes,
    "binomial": Successes,
    "multinomial": Categories,
    "ordinal": Categories,
}
