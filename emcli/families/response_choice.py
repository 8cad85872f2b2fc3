"""Which column a regression explains, on which scale, and by which predictors."""

from dataclasses import replace

from emcli.data.columns import Chooser
from emcli.data.schema import Column, Schema
from emcli.data.survey import Survey
from emcli.data.suspects import MANY_VALUES
from emcli.errors import InputError, listing
from emcli.families.binomial import two_sided
from emcli.families.responses import SCALES
from emcli.options import Options


def choose_response(chooser: Chooser) -> tuple[Schema, Options]:
    """The schema, and options that name the family and every predictor."""
    options = chooser.options
    if not (response := options.response):
        raise InputError("--predictors, --shared and --exposure belong to a regression. Name its --response too.")
    if options.columns and options.predictors is not None:
        raise InputError("A regression's columns are its --response and its --predictors. Remove --columns.")
    if options.columns:
        options = replace(
            options, predictors=tuple(n for n in options.columns if n not in (response, *options.exclude))
        )
    chooser.options = options = replace(options, columns=None)
    predictors = options.predictors if options.predictors is not None else _other_columns(chooser)
    family = _family(chooser, response)
    chooser.options = replace(options, predictors=tuple(dict.fromkeys((*predictors, *options.shared))), family=family)
    chooser.roles()  # It refuses a column with two roles.
    column = (
        _dichotomy(chooser, response) if family in ("bernoulli", "binomial") else chooser.modelled(response, family)
    )
    return {response: column, **chooser.supporting()}, replace(chooser.options, exclude=(), families=None)


def _other_columns(chooser: Chooser) -> list[str]:
    names = []
    for name in chooser.spare():
        if chooser.surveys[name].distinct == 1:
            chooser.leave_out(name, "it is constant")
        else:
            names.append(name)
    return names


def _dichotomy(chooser: Chooser, response: str) -> Column:
    """Without trials, two words, or two numbers other than 0 and 1, are a failure and a success."""
    options, seen = chooser.options, chooser.surveys[response]
    if options.trials or (seen.word and not seen.is_text):
        return chooser.numeric(response)
    if response in (options.categories or {}):
        return chooser.categorical(response)
    if seen.distinct > 2:
        raise InputError(
            f"{chooser.source}: '{response}' has more than two values, so it is no dichotomy. If it counts successes, "
            "give --family binomial and --trials; otherwise use --family multinomial or ordinal."
        )
    if set(seen.categories()) == {"0", "1"}:
        return chooser.numeric(response)
    return two_sided({response: chooser.categorical(response)})[response]


def _family(chooser: Chooser, response: str) -> str:
    options, seen = chooser.options, chooser.surveys[response]
    if not seen.observed:
        raise InputError(f"{chooser.source}: the response '{response}' is empty. Choose another --response.")
    family = (options.families or {}).get(response) or options.family or _usual_family(seen, options)
    family = "multinomial" if family == "categorical" else family
    if family not in SCALES:
        raise InputError(f"A regression has no {family} response. Choose a --family from: {listing(SCALES)}.")
    if options.exposure and family != "poisson":
        raise InputError(f"--exposure belongs to a count, and the response is {family}. Give --family poisson.")
    if options.trials and family != "binomial":
        raise InputError(f"--trials belongs to a binomial count, and the response is {family}. Give --family binomial.")
    if seen.distinct == 1 and not options.trials and not options.exposure:
        raise InputError(f"{chooser.source}: the response '{response}' is constant, so there is nothing to explain.")
    if not options.family and family == "multinomial" and seen.distinct > max(MANY_VALUES, seen.observed / 2):
        raise InputError(
            f"{chooser.source}: most values of '{response}' differ, like names. Choose another --response."
        )
    return family


def _usual_family(seen: Survey, options: Options) -> str:
    if options.trials or options.exposure:
        return "binomial" if options.trials else "poisson"
    if declared := (options.categories or {}).get(options.response or ""):
        return "bernoulli" if len(declared) == 2 else "multinomial"
    if seen.distinct == 2 and not (seen.word and not seen.is_text):
        return "bernoulli"
    return "multinomial" if seen.is_text else "gaussian"
