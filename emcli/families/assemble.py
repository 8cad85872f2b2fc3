"""From options and columns to the product of families that a mixture or an HMM stands on."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from emcli.catalog import FAMILIES, find
from emcli.data.columns import Chooser
from emcli.data.schema import Schema, having
from emcli.data.survey import Survey
from emcli.errors import InputError
from emcli.families.binomial import two_sided
from emcli.families.gaussian import Gaussian
from emcli.families.product import Product
from emcli.families.structures import Structure
from emcli.options import Options
from emcli.protocol import Family


def choose_families(chooser: Chooser, default: Callable[[Survey], str]) -> tuple[Schema, Options]:
    """The schema, and options that name every column and its family: the commonest, and the exceptions."""
    families, options = chooser.families(default), chooser.options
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


def families_of(schema: Schema, options: Options) -> dict[str, str]:
    return {
        name: (options.families or {}).get(name) or options.family or "gaussian" for name in having(schema, "modelled")
    }


def assemble(schema: Schema, options: Options, k: int) -> Product:
    families, parts = families_of(schema, options), list[Family]()
    for family in dict.fromkeys(families.values()):
        names = [name for name in families if families[name] == family]
        joint = (
            family == "gaussian" and options.covariance and Structure.named(options.covariance[0]).orientation != "I"
        )
        parts.append((Gaussian if joint else find("families", FAMILIES[family]))(names, schema, k, options))
    return Product(parts, k, options.label, list(families))
