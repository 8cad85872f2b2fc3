"""The names of components, and the columns that show their posterior probabilities."""

from collections.abc import Sequence

import numpy as np

from emcli.data.batch import Array, Cells, Labels
from emcli.data.schema import Schema
from emcli.errors import InputError, counted
from emcli.options import Options


def component_names(schema: Schema, options: Options, k: int) -> list[str]:
    """The user's names or labels, and numbers for the rest."""
    names = list(options.names or (schema[options.label].categories or () if options.label else ()))
    if len(names) > k or (options.names and len(names) != k):
        source = "names" if options.names else f"the labels in '{options.label}'"
        raise InputError(f"k is {k}, but {source} give {counted(len(names), 'component')}. Make the two agree.")
    spare = (str(number) for number in range(len(names), len(names) + 2 * k) if str(number) not in names)
    return names + [next(spare) for _ in range(k - len(names))]


def label_column(names: Sequence[str], labels: Array) -> dict[str, Cells]:
    """The label −1 is left blank."""
    if any(name != str(number) for number, name in enumerate(names)):
        return {"label": Labels(labels, names)}
    return {"label": labels if labels.min(initial=0) >= 0 else np.where(labels < 0, np.nan, labels)}


def posterior_columns(names: Sequence[str], posteriors: Array) -> dict[str, Cells]:
    return {f"p_{name}": line for name, line in zip(names, posteriors, strict=True)}
