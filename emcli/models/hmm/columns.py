"""Which columns an HMM models, and by which families."""

from dataclasses import replace

import numpy as np

from emcli.data.batch import Batch
from emcli.data.columns import Chooser
from emcli.data.readers.symbols import SYMBOL
from emcli.data.schema import Schema
from emcli.data.shards import Shards
from emcli.data.survey import Survey
from emcli.data.suspects import MANY_VALUES
from emcli.errors import InputError
from emcli.families.assemble import choose_families, families_of, usual_covariance
from emcli.families.design import require_independent
from emcli.monitor import Monitor
from emcli.options import Options


def _usual_family(seen: Survey) -> str:
    few = seen.whole and seen.distinct <= min(MANY_VALUES, max(seen.observed / 2, 2))
    return "categorical" if seen.is_labels or (few and not seen.word) else "gaussian"


def _gaussian_if_numeric(seen: Survey) -> str:
    return "categorical" if seen.is_labels else "gaussian"


def _longest(batch: Batch) -> int:
    return int(np.diff(batch.units.offsets).max(initial=0)) if batch.units else 1


def choose_columns(batches: Shards[Batch], options: Options, monitor: Monitor) -> tuple[Schema, Options]:
    if options.k != (1,) and options.max_iter != 0 and max(batches.gather(_longest)) < 2:
        raise InputError(
            "Every sequence has one step, so no transition is ever seen. Check --group and how the file was read "
            "(--symbols), or fit a mixture instead."
        )
    chooser = Chooser.of(batches, options, monitor)
    gaussian = options.covariance or chooser.initial("means") is not None
    if not options.family and list(chooser.surveys) == [SYMBOL] and chooser.surveys[SYMBOL].is_text:
        chooser.options = replace(chooser.options, family="categorical")  # however many words there are
    schema, options = choose_families(chooser, _gaussian_if_numeric if gaussian else _usual_family)
    require_independent(batches, schema, options)
    if set(families_of(schema, options).values()) == {"gaussian"}:
        options = replace(options, covariance=usual_covariance(options))
    elif options.covariance and "gaussian" not in families_of(schema, options).values():
        raise InputError("--covariance applies to Gaussian columns, and there are none. Remove it.")
    return schema, options
