"""What can be settled or refused before any data is read."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from emcli.data.batch import Source
from emcli.errors import InputError
from emcli.fitting.initial import earlier_fit, inheriting
from emcli.options import Options, convert
from emcli.result.saved import Saved, recipe_of
from emcli.runtime.paths import refuse_clashes, require_folder

Spec = str | os.PathLike[str] | Mapping[str, Any] | None


def resolve(model: str, spec: Spec, given: Mapping[str, Any]) -> Options:
    """Flags or keywords, over a spec."""
    if spec is None or isinstance(spec, Mapping):
        from_spec = convert(model, spec or {}, "spec")
    else:
        from emcli.spec import read_spec

        from_spec = convert(model, read_spec(spec), os.fspath(spec))
    return Options(model, **from_spec | convert(model, given))


def prepare(sources: Sequence[Source], options: Options) -> tuple[Options, Saved | None]:
    """The options with what they inherit from the fit that --init names, and that fit."""
    outputs = {"--trace": options.trace, "--checkpoint": options.checkpoint}
    refuse_clashes(outputs, inputs_of(sources, options))
    for flag, path in outputs.items():
        require_folder(path, flag)
    if earlier := earlier_fit(options):
        options = inheriting(options, earlier)
    if recipe_of(options.model).needs_k and not (options.k or options.names or options.init or options.label):
        raise InputError(f"{options.model} does not choose k by itself. Give a number or a range: -k 5, or -k 2..8.")
    return options, earlier


def inputs_of(sources: Sequence[Source], options: Options) -> list[object]:
    """All that may name a file to read."""
    return [*sources, options.init, options.network, options.vocabulary, options.stop_words]


def paths_of(sources: Sequence[Source]) -> list[str]:
    return [os.fspath(source) for source in sources if isinstance(source, str | os.PathLike)]
