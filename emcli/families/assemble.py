"""From options and columns to the product of families that a mixture or an HMM stands on."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from emcli.catalog import FAMILIES, find
from emcli.data.columns import Chooser
from emcli.data.schema import Schema, having
from emcli.data.survey import Survey
from emcli.errors import InputError, listing
from emcli.families.binomial import two_sided
from emcli.families.gaussian import Gaussian
from emcli.families.loglinear import Scores, tables_of
from emcli.families.product import Product
from emcli.families.response_choice import choose_response
from emcli.families.responses import SCALES
from emcli.families.structures import Structure
from emcli.options import Options


def choose_families(chooser: Chooser, default: Callable[[Survey], str]) -> tuple[Schema, Options]:
    """The schema, and options that name every column and its family: the commonest, and the exceptions."""
    options = chooser.options
    if options.response or options.predictors or options.shared or options.exposure:
        return choose_response(chooser)
    families = chooser.families(default)
    _check_direct_effects(options.direct_effects, families)
    if "multinomial" in families.values():
        raise InputError("multinomial is the family of a regression's response. Here it is called categorical.")
    if options.trials and "binomial" not in families.values():
        raise InputError("--trials needs a binomial column. Add --family binomial.")
    schema = {name: chooser.modelled(name, family) for name, family in families.items()}
    coins = [name for name, family in families.items() if family in ("bernoulli", "binomial")]
    worded = [name for name in coins if schema[name].categories and name not in (options.categories or {})]
    schema |= two_sided({name: schema[name] for name in worded})
    usual = options.family or Counter(families.values()).most_common(1)[0][0]
    exceptions = {name: family for name, family in families.items() if family != usual}
    options = replace(options, columns=tuple(families), exclude=(), family=usual, families=exceptions or None)
    return schema | chooser.supporting(), options


def usual_covariance(options: Options) -> tuple[str, ...]:
    """Full, unless the options or the form of the starting values say otherwise."""
    return options.covariance or ("diag" if isinstance(options.init, dict) and "variances" in options.init else "full",)


def _check_direct_effects(pairs: Sequence[Sequence[str]], families: dict[str, str]) -> None:
    for place, pair in enumerate(pairs):
        if len(pair) != 2 or pair[0] == pair[1]:
            raise InputError(f"direct_effects: [{listing(pair)}] is not a pair of columns. Write [[a, b], [c, d]].")
        if set(pair) in map(set, pairs[:place]):
            raise InputError(f"direct_effects has [{listing(pair)}] twice. Give it once.")
        for name in pair:
            if families.get(name) not in ("categorical", "ordinal"):
                what = families.get(name, "not among the modelled columns")
                raise InputError(f"direct_effects: '{name}' is {what}. Name two categorical or ordinal columns.")


def families_of(schema: Schema, options: Options) -> dict[str, str]:
    """Of the modelled columns, unless the one such column is a regression's response."""
    if options.response:
        return {}
    return {
        name: (options.families or {}).get(name) or options.family or "gaussian" for name in having(schema, "modelled")
    }


def assemble(schema: Schema, options: Options, k: int) -> Product:
    if options.response:
        return Product([SCALES[options.family or "gaussian"](schema, k, options)], k, options.label)
    families = families_of(schema, options)
    paired = {name: families[name] for name in families if any(name in pair for pair in options.direct_effects)}
    parts = tables_of(paired, options.direct_effects, Scores.of_classes(k, list(paired)), schema) if paired else []
    alone = {name: family for name, family in families.items() if name not in paired}
    for family in dict.fromkeys(alone.values()):
        names = [name for name in alone if alone[name] == family]
        joint = (
            family == "gaussian" and options.covariance and Structure.named(options.covariance[0]).orientation != "I"
        )
        parts.append((Gaussian if joint else find("families", FAMILIES[family].place))(names, schema, k, options))
    return Product(parts, k, options.label, list(families))
