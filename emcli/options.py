"""Every option of a fit, declared once for the command line, the spec and Python."""

from collections.abc import Mapping
from dataclasses import field, fields, replace
from functools import cache
from typing import Any

from emcli import values as v
from emcli.catalog import MODELS
from emcli.errors import InputError, suggestion
from emcli.frozen import frozen

COVARIANCE_NAMES = {"full": "VVV", "tied": "EEE", "diag": "VVI", "spherical": "VII"}
STRUCTURES = ("EII", "VII", *(volume + rest for rest in ("EI", "VI", "EE", "VE", "EV", "VV") for volume in "EV"))
CRITERIA = ("bic", "aic", "aic3", "sabic", "icl")
FORMATS = ("csv", "parquet", "excel", "stata", "spss", "jsonl", "fasta", "text", "mtx")

PANELS = MODEL, COLUMNS, TEXT, SEARCH, OUTPUT, READING, RESOURCES = (
    "Model", "Columns", "Text", "Search and stopping", "Output", "Reading the file", "Resources",
)  # fmt: skip


@frozen
class Declaration:
    convert: v.Converter[Any]
    panel: str
    metavar: str | None  # None for a switch, and empty for a key that only a spec has
    help: str
    flag: str | None  # where it is not the key with dashes
    saved: bool  # whether a result's spec repeats it


def option(
    convert: v.Converter[Any],
    panel: str,
    metavar: str | None,
    help: str,
    *,
    default: Any = None,
    flag: str | None = None,
    saved: bool = True,
) -> Any:
    declaration = Declaration(convert, panel, metavar, help, flag, saved and panel != RESOURCES)
    return field(default=default, metadata={"declaration": declaration})


def _covariances(value: Any) -> tuple[str, ...]:
    names = v.many(v.choice(*COVARIANCE_NAMES, *STRUCTURES, "all"))(value)
    return STRUCTURES if "all" in names else names


def _family_help(names: tuple[str, ...]) -> str:
    return f"Distribution of the columns, or of the response: {', '.join(names)}."


_FAMILIES = tuple(dict.fromkeys(name for entry in MODELS.values() for name in entry.families))
_names = v.many(v.text)
_family = v.choice(*_FAMILIES)
_markers = v.many(v.text, distinct=False)


# fmt: off
@frozen
class Options:
    """Checked options. None means that the data or the model decides."""

    model: str

    k: tuple[int, ...] | None = option(v.counts, MODEL, "N|A..B",
        "Number of components, states, classes or topics. A range is compared. Without it, k grows while BIC "
        "improves; kmeans, plsa and lda need it.", flag="-k")
    criterion: str | None = option(v.choice(*CRITERIA), MODEL, "NAME",
        "What chooses among candidates: bic (default), aic, aic3, sabic or icl.")
    covariance: tuple[str, ...] | None = option(_covariances, MODEL, "NAME",
        "full (default), tied, diag, spherical, or EII to VVV. A comma list, or all, is compared.")
    family: str | None = option(_family, MODEL, "NAME", _family_help(_FAMILIES))
    families: dict[str, str] | None = option(v.mapping(_family), MODEL, "", "A family for each column, over family.")
    trials: int | str | None = option(v.whole_or(1, v.text), MODEL, "N|COL",
        "Binomial trials. Without it, a row's 0/1 columns are tosses of one coin.")
    factors: int | None = option(v.whole(1), MODEL, "N", "Number of discrete factors (default 1).")
    levels: tuple[int, ...] | None = option(v.many(v.whole(2), distinct=False), MODEL, "N",
        "Levels of every factor (default 2), or a comma list with one number a factor.")
    correlated: bool = option(v.switch, MODEL, None, "Let the factors be correlated.", default=False)
    zero_effects: dict[str, tuple[str, ...]] | None = option(v.mapping(_names), MODEL, "",
        "For each factor, the columns on which it has no effect.")
    direct_effects: tuple[tuple[str, ...], ...] = option(v.many(_names), MODEL, "",
        "Pairs of categorical columns that are associated within classes.", default=())
    network: str | dict[str, tuple[str, ...]] | None = option(v.mapping_or(_names, v.text), MODEL, "FILE.bif",
        "Structure and states from a BIF file. In a spec, also each node's parents.")
    hidden: dict[str, int | tuple[str, ...]] | None = option(v.mapping(v.whole_or(1, _names)), MODEL, "",
        "For each node that is never observed, its number of states or their names.")
    alpha: float | None = option(v.number(above=True), MODEL, "X",
        "Dirichlet prior on a document's topic shares (default 0.1).")
    eta: float | None = option(v.number(above=True), MODEL, "X", "Dirichlet prior on a topic's words (default 0.01).")
    learn_alpha: bool = option(v.switch, MODEL, None, "Estimate alpha for each topic.", default=False)
    prior: float = option(v.number(), MODEL, "N",
        "MAP estimation with N pseudo-cases that look like the whole data (default 0).", default=0.0)
    names: tuple[str, ...] | None = option(_names, MODEL, "", "Names of the components, states, topics or factors.")
    fixed: tuple[str, ...] = option(_names, MODEL, "", "Parts of init that stay as given.", default=())

    columns: tuple[str, ...] | None = option(_names, COLUMNS, "A,B",
        "Columns to model (default: all that have no other role).")
    exclude: tuple[str, ...] = option(_names, COLUMNS, "A,B", "Columns to leave out.", default=())
    response: str | None = option(v.text, COLUMNS, "COL", "The column that a regression explains.")
    predictors: tuple[str, ...] | None = option(_names, COLUMNS, "A,B",
        "The columns that explain it (default: all that have no other role).")
    shared: tuple[str, ...] = option(_names, COLUMNS, "A,B",
        "Predictors with one coefficient for all classes.", default=())
    exposure: str | None = option(v.text, COLUMNS, "COL", "Time or size at risk, for a count response.")
    covariates: tuple[str, ...] = option(_names, COLUMNS, "A,B", "Columns that predict class membership.", default=())
    group: str | None = option(v.text, COLUMNS, "COL", "Marks the rows of one sequence or one case, in file order.")
    weight: str | None = option(v.text, COLUMNS, "COL", "Row frequency: weight 2 equals the row twice.")
    sampling_weight: str | None = option(v.text, COLUMNS, "COL",
        "Survey weight, rescaled to sum to the number of rows.")
    label: str | None = option(v.text, COLUMNS, "COL", "Known component or state; blank where unknown.")
    categories: dict[str, tuple[str, ...]] | None = option(v.mapping(_names), COLUMNS, "",
        "For each column, which categories it has, in which order.")

    text: str | None = option(v.text, TEXT, "COL", "The column of a table that holds the documents.")
    vocabulary: str | None = option(v.text, TEXT, "FILE", "The words of a Matrix Market file, one a line.")
    stop_words: str | None = option(v.text, TEXT, "LANG|FILE",
        "Words to remove: languages such as de or en,zh (the default), a file, or none.")
    min_count: int | None = option(v.whole(1), TEXT, "N",
        "Remove words that occur fewer times than this (default 1 to 5, by the size of the corpus).")
    max_share: float | None = option(v.number(0, 1, above=True), TEXT, "X",
        "Remove words that occur in more than this share of the documents (default 0.5; 1 in a small corpus).")
    keep_case: bool = option(v.switch, TEXT, None, "Do not lower-case the words.", default=False)

    starts: int | None = option(v.whole(1, 1_000_000), SEARCH, "N",
        "Number of starts (default: enough to find the best optimum).")
    seed: int = option(v.whole(), SEARCH, "N", "Seed of the random starts (default 0).", default=0)
    init: str | dict[str, Any] | None = option(v.mapping_or(v.tree, v.text), SEARCH, "FIT.json",
        "Start from an earlier fit. In a spec, also any part of the parameters.")
    max_iter: int | None = option(v.whole(), SEARCH, "N",
        "Most iterations on the whole data. 0 evaluates the starting values.")
    tol: float | None = option(v.number(), SEARCH, "X",
        "Stop when the gain still to come, per observation, is below X. 0 runs to --max-iter.")
    accelerate: bool = option(v.switch, SEARCH, None,
        "Without acceleration, an iteration is one textbook E-step and M-step.",
        default=True, flag="--accelerate/--no-accelerate")

    trace: str | None = option(v.text, OUTPUT, "FILE",
        "Write each iteration's objective, expected counts and parameters as JSON Lines.", saved=False)
    standard_errors: bool = option(v.switch, OUTPUT, None, "Add standard errors.", default=False)
    bootstrap: int = option(v.whole(0, 1_000_000), OUTPUT, "N",
        "Test each k of a range against the next, with N simulated data sets.", default=0)
    by: str | None = option(v.text, OUTPUT, "COL", "One fit for each value of this column, as JSON Lines.")
    each: bool = option(v.switch, OUTPUT, None, "One fit for each DATA file, as JSON Lines.", default=False)
    quiet: bool = option(v.switch, OUTPUT, None, "Warnings and errors only.",
        default=False, flag="--quiet -q", saved=False)

    format: str | None = option(v.choice(*FORMATS), READING, "NAME",
        f"Where the file's name does not tell: {', '.join(FORMATS)}.")
    delimiter: str | None = option(v.text, READING, "CHAR", "What separates the cells: a character, tab or space.")
    decimal: str | None = option(v.choice(".", ","), READING, "CHAR", "The decimal mark: a point or a comma.")
    encoding: str | None = option(v.text, READING, "NAME", "Text encoding (default UTF-8), such as cp1252 or utf-16.")
    no_header: bool | None = option(v.switch, READING, None,
        "Whether the first row is data or names, where that is unclear.", flag="--no-header/--header")
    symbols: str | None = option(v.choice("words", "chars"), READING, "words|chars", "What a step of a text is.")
    missing: tuple[str, ...] | dict[str, tuple[str, ...]] | None = option(v.mapping_or(_markers, _markers), READING,
        "A,B", "Replaces the list of missing markers. In a spec, also a list for each column.")

    threads: int | None = option(v.whole(1, 4096), RESOURCES, "N", "Threads (default: the cores this process may use).")
    memory: int | None = option(v.size, RESOURCES, "SIZE", "Data beyond this size, such as 4G, is kept on disk.")
    cluster: str | None = option(v.text, RESOURCES, "ADDRESS", "A Dask scheduler, or local.")
    checkpoint: str | None = option(v.text, RESOURCES, "FILE", "Keep progress here, and go on from it after a stop.")
# fmt: on

    @property
    def components(self) -> int:
        """k, once a single one is chosen."""
        assert self.k and len(self.k) == 1
        return self.k[0]

    def spec(self) -> dict[str, Any]:
        """These options as a spec that gives them back."""
        spec: dict[str, Any] = {"model": self.model}
        for key, declaration in declarations(self.model).items():
            value = getattr(self, key)
            if declaration.saved and (value != getattr(Options, key) or key == "seed"):
                spec[key] = value[0] if key in ("k", "covariance", "levels") and len(value) == 1 else v.tree(value)
        return spec


DECLARATIONS: dict[str, Declaration] = {f.name: f.metadata["declaration"] for f in fields(Options) if f.metadata}
# The options of a fit that may differ for new data.
READING_KEYS = (*(key for key, each in DECLARATIONS.items() if each.panel == READING), "text", "vocabulary", "threads")
_PARTICULAR = {key for entry in MODELS.values() for key in entry.options.split()}


@cache
def declarations(model: str) -> Mapping[str, Declaration]:
    """The options that apply to a model."""
    own = MODELS[model].options.split()
    family = replace(DECLARATIONS["family"], help=_family_help(MODELS[model].families))
    suited = DECLARATIONS | {"family": family}
    return {key: each for key, each in suited.items() if key in own or key not in _PARTICULAR}


def flag(key: str) -> str:
    return DECLARATIONS[key].flag or "--" + key.replace("_", "-")


def misplaced(key: str, model: str) -> str:
    users = ", ".join(name for name in MODELS if key in declarations(name))
    return f"does not apply to {model}, only to {users}. Remove it."


def convert(model: str, given: Mapping[str, Any], origin: str | None = None) -> dict[str, Any]:
    """Check the keys and convert the values. `origin` names the spec that they came from."""
    if model not in MODELS:
        raise InputError(f"There is no model '{model}'. {suggestion(str(model), MODELS)}")
    known, converted = declarations(model), {}
    prefix = f"{origin}: " if origin else ""
    for key, value in given.items():
        if value is None:
            continue
        if key == "model":
            if str(value).lower() != model:
                raise InputError(f"{prefix}model is '{value}', but the command fits {model}. Change one of them.")
        elif key in known:
            try:
                converted[key] = known[key].convert(value)
            except ValueError as error:
                name = key if origin or known[key].metavar == "" else flag(key).split()[0]
                raise InputError(f"{prefix}{name} {error}") from None
        elif key in DECLARATIONS:
            raise InputError(f"{prefix}'{key}' {misplaced(key, model)}")
        else:
            raise InputError(f"{prefix}unknown key '{key}'. {suggestion(key, known)}")
    return converted
