"""What a user's starting values imply: defaults for other options, and which entries stay fixed."""

from dataclasses import replace
from typing import Any

import numpy as np

from emcli import fields
from emcli.data.schema import Schema
from emcli.errors import InputError
from emcli.fields import Given
from emcli.options import DECLARATIONS, MODEL, TEXT, Options, declarations
from emcli.params import Layout
from emcli.protocol import Model
from emcli.result.file import read_results
from emcli.result.saved import Saved

_NOT_INHERITED = ("prior", "fixed", "criterion", "text", "vocabulary")
_INHERITED = ("columns", "response", "predictors", "shared", "exposure", "covariates", "group")


def earlier_fit(options: Options) -> Saved | None:
    if not isinstance(options.init, str):
        return None
    saved = Saved.of(read_results(options.init)[0], options.init)
    if saved.options.model != options.model:
        raise InputError(f"--init {options.init} is a fit of {saved.options.model}, not of {options.model}.")
    return saved


def inheriting(options: Options, earlier: Saved) -> Options:
    """The earlier fit's model, columns and categories, wherever the user gave none, so that its parameters apply."""
    keys = [key for key in declarations(options.model) if DECLARATIONS[key].panel in (MODEL, TEXT) or key in _INHERITED]
    unset = [key for key in keys if key not in _NOT_INHERITED and getattr(options, key) == getattr(Options, key)]
    options = replace(options, **{key: getattr(earlier.options, key) for key in unset})
    if sorted(options.columns or ()) == sorted(earlier.options.columns or ()):
        options = replace(options, columns=earlier.options.columns)  # Means and centres go by position.
    elif {"means", "centers"} & earlier.document["parameters"].keys():
        raise InputError(f"--init {options.init} is a fit of other columns. Leave out --columns, or --init.")
    if options.k != earlier.options.k:
        raise InputError(
            f"--init {options.init} is a fit with k = {earlier.options.components}. Leave out -k, or --init."
        )
    known = {name: c.categories for name, c in earlier.schema.items() if c.categories and c.role != "label"}
    return replace(options, categories={**known, **(options.categories or {})} or None)


def implied_k(options: Options, schema: Schema) -> tuple[int, ...] | None:
    """From the names or the starting values."""
    if options.k or options.names:
        return options.k or (len(options.names or ()),)
    for path, value in fields.leaves(options.init) if isinstance(options.init, dict) else ():
        if isinstance(value, list) and value and path[-1] not in ("categories", "terms", "vocabulary"):
            return (len(value),)
    labels = schema[options.label] if options.label else None
    everywhere = labels and labels.observed >= max(
        column.observed for column in schema.values() if column.role == "modelled"
    )
    return (len(labels.counts),) if labels and everywhere else None


def starting_values(model: Model, options: Options, earlier: Saved | None) -> tuple[Given | None, Layout]:
    """The user's values, and the layout with what they fixed. An earlier fit's zeros are only estimates."""
    if not options.init and not options.fixed:
        return None, model.layout
    tree = _in_form(earlier.document["parameters"], model.layout) if earlier else options.init or {}
    assert isinstance(tree, dict)
    given = fields.read(model.layout, tree, model.labels, f"--init {options.init}" if earlier else "init")
    for name, block in model.layout.blocks.items():
        values = given.values[name]
        if not np.isnan(values).any():
            projected = block.domain.decode(block.domain.encode(values))
            if abs(block.domain.encode(projected) - block.domain.encode(values)).max(initial=0) > 1e-6:
                if not earlier:
                    key = ".".join(next(iter(block.fields)))
                    raise InputError(
                        f"init: {key} does not have the structure of this model. "
                        "Check --covariance, and that references are 0 and shared terms equal."
                    )
                given.values[name] = projected
    layout = model.layout.fixing(given.masks(options.fixed))
    return given, layout if earlier else layout.fixing(given.typed_zeros())


def _in_form(tree: dict[str, Any], layout: Layout) -> dict[str, Any]:
    """An earlier fit's variances as covariances, or the reverse, where --covariance has changed."""
    wanted, tree = {path for block in layout.blocks.values() for path in block.fields}, dict(tree)
    if ("covariances",) in wanted and "variances" in tree:
        tree["covariances"] = [np.diag(each) for each in tree.pop("variances")]
    elif ("variances",) in wanted and "covariances" in tree:
        tree["variances"] = [np.diagonal(each) for each in tree.pop("covariances")]
    return tree


def with_numbers(tree: Any, key: str = "") -> Any:
    """Starting values as a result's spec shows them: a spec's scalars are read as text."""
    if isinstance(tree, dict):
        return {name: with_numbers(each, name) for name, each in tree.items()}
    if key in ("categories", "states", "parents", "terms", "vocabulary", "success"):
        return tree
    try:
        return np.array(tree, float).tolist()
    except (ValueError, TypeError):
        return tree
