"""Which columns of a table a model uses, in which roles, and as numbers or as categories."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from emcli.catalog import FAMILIES
from emcli.data.batch import Batch
from emcli.data.cells import category
from emcli.data.encode import not_a_number
from emcli.data.names import ONE_COLUMN, with_names_of
from emcli.data.readers.symbols import SYMBOL
from emcli.data.schema import Column, Role
from emcli.data.shards import Shards
from emcli.data.survey import MOST_CATEGORIES, Survey, survey
from emcli.data.suspects import MANY_VALUES, counts_rows, is_index, like_dates, like_names, stray_word, unlisted_marker
from emcli.errors import InputError, counted, listing
from emcli.monitor import Monitor
from emcli.options import Options, declarations, flag

_LABELLED = ("categorical", "ordinal", "multinomial")
_CONTINUOUS = ("gaussian", "student", "gamma")
_COINS = ("bernoulli", "binomial")
_WORDS = Survey(observed=1)  # what a column counts as, once the user has declared its categories


@dataclass
class Chooser:
    """Builds a schema one role at a time. Its options spell each column as the file does."""

    surveys: dict[str, Survey]
    source: str
    options: Options
    monitor: Monitor

    @classmethod
    def of(cls, batches: Shards[Batch], options: Options, monitor: Monitor) -> "Chooser":
        source, names = next(batches.gather(_header))
        options = with_names_of(options, names, source)
        return cls(survey(batches, options.exclude), source, options, monitor)

    def roles(self) -> dict[str, str]:
        """The columns that an option has claimed, each with that option."""
        claimed: dict[str, str] = {}
        for key in (*ONE_COLUMN, "predictors", "covariates", "columns"):
            value = getattr(self.options, key)
            for name in [value] if isinstance(value, str) else value if isinstance(value, tuple) else []:
                if name in claimed and {key, claimed[name]} != {"predictors", "covariates"}:
                    raise InputError(f"'{name}' is given to both {flag(claimed[name])} and {flag(key)}. Choose one.")
                if name in self.options.exclude and key != "columns":
                    raise InputError(f"'{name}' is given to both --exclude and {flag(key)}. Choose one.")
                claimed[name] = key
        return claimed

    def spare(self) -> list[str]:
        """The columns without a role, less those that are empty, or only name or date the rows."""
        taken, names = {*self.roles(), *self.options.exclude}, []
        for name in (name for name in self.surveys if name not in taken):
            seen = self.surveys[name]
            if not seen.observed:
                self.leave_out(name, "it is empty")
            elif is_index(name, self.surveys):
                self.leave_out(name, "it looks like an index or an identifier")
            elif like_dates(seen) and len(self.surveys) > 1 and not self._described(name):
                self.leave_out(name, "it holds dates or times")
            else:
                names.append(name)
        return names

    def _measured(self) -> list[str]:
        """A column that counts the rows may be a predictor, or the values of a table of frequencies, but no sample."""
        names, options = self.spare(), self.options
        counters = [name for name in names if counts_rows(name, self.surveys[name]) and not self._described(name)]
        if options.weight or options.sampling_weight or counters == names:
            return names
        for name in counters:
            self.leave_out(name, "it counts the rows, like an index")
        return [name for name in names if name not in counters]

    def _described(self, name: str) -> bool:
        return name in (self.options.families or {}) or self._declared(name) is not None

    def leave_out(self, name: str, reason: str) -> None:
        self.monitor.warn(f"Column '{name}' is left out: {reason}.")

    def families(self, default: Callable[[Survey], str], *, constants: bool = False) -> dict[str, str]:
        """The modelled columns, each with its family. `constants` keeps numeric columns that do not vary."""
        options, chosen = self.options, {}
        named = options.families or {}
        constants |= bool(options.init) and options.max_iter == 0  # Given values can be evaluated on any rows.
        asked = options.columns and [name for name in options.columns if name not in options.exclude]
        for name in asked or self._measured():
            seen = self.surveys[name]
            if not seen.observed:
                raise InputError(f"{self.source}: column '{name}' is empty. Leave it out of --columns.")
            declared = self._declared(name) is not None
            stated = named.get(name) or options.family or self._implied_family(name)
            family = stated or default(_WORDS if declared else seen)
            demanded = bool(asked) or name in named
            guessed = not (stated or declared)
            if family in _COINS and not declared:
                self._refuse_spellings(name, seen)
            if family in _LABELLED and guessed and not demanded and like_names(seen):
                self.leave_out(name, "most of its values differ, like names or dates")
            elif family in _LABELLED:
                if guessed:
                    self._refuse_guess(name, seen)
                chosen[name] = family
            elif seen.is_text and not demanded and not (family in _COINS and seen.distinct <= 2):
                needs = "a column for each toss" if family in _COINS else "numbers"
                self.leave_out(name, f"it is text, and this model needs {needs}")
            elif seen.distinct == 1 and not seen.word and family in _CONTINUOUS and not constants:
                if demanded and len(asked or named) == 1:
                    raise InputError(f"{self.source}: column '{name}' is constant, so it has no variance to fit.")
                self.leave_out(name, "it is constant")
            else:
                chosen[name] = family
        if not chosen:
            reasons = " ".join(self.monitor.warnings[-3:])
            raise InputError(f"{self.source}: no column is left to fit. {reasons} Check --columns and the file.")
        return chosen

    def _refuse_spellings(self, name: str, seen: Survey) -> None:
        words = seen.categories() if seen.is_text and seen.distinct <= MANY_VALUES else ()
        if len({word.casefold() for word in words}) <= min(2, len(words) - 1):
            raise InputError(
                f"{self.source}: '{name}' has {listing(words)}, which differ in capitals. Spell each outcome one way."
            )

    def _refuse_guess(self, name: str, seen: Survey) -> None:
        if seen.distinct <= MANY_VALUES:
            return
        values = f"more than {MANY_VALUES} values" if seen.distinct > MOST_CATEGORIES else f"{seen.distinct:,} values"
        remedy = f"Leave it out with --exclude, or give its family in the spec: families: {{{name}: "
        if not seen.is_labels:
            raise InputError(f"{self.source}: '{name}' is a number with {values}, too many to take for categories. "
                             f"{remedy}gaussian}} (or poisson, or categorical).")  # fmt: skip
        if like_names(seen):
            raise InputError(f"{self.source}: '{name}' has {values} in {counted(seen.observed, 'row')}, like names "
                             f"or identifiers. {remedy}categorical}}.")  # fmt: skip

    def modelled(self, name: str, family: str) -> Column:
        seen = self.surveys[name]
        if family == "ordinal" and seen.word and not seen.order and not self._declared(name):
            raise InputError(
                f"{self.source}: '{name}' is ordinal, but the order of {listing(seen.categories())} is unknown. "
                f"Give it in the spec: categories: {{{name}: [lowest, ..., highest]}}."
            )
        worded = family in _COINS and seen.is_text and (seen.distinct <= 2 or self._declared(name))
        return self.categorical(name) if family in _LABELLED or worded else self.numeric(name)

    def numeric(self, name: str, role: Role = "modelled") -> Column:
        if word := self.surveys[name].word:
            raise InputError(not_a_number(name, *word))
        return Column(role)

    def categorical(self, name: str, role: Role = "modelled") -> Column:
        if declared := self._declared(name):
            return Column(role, declared)
        if self.surveys[name].distinct > MOST_CATEGORIES:
            raise InputError(
                f"{self.source}: '{name}' has too many values to be categories (the limit is {MOST_CATEGORIES:,}, or "
                "a few hundred with decimals). Leave it out with --exclude, or give it a numeric family."
            )
        return Column(role, self.found_categories(name))

    def found_categories(self, name: str) -> tuple[str, ...]:
        """Those in the data, unless one of them may well be no category."""
        seen = self.surveys[name]
        labels, keep = seen.categories(), f"list it in the spec: categories: {{{name}: [...]}}"
        if seen.order:
            return labels
        if self.options.missing is None and (marker := unlisted_marker(labels, are_symbols=name == SYMBOL)):
            self.monitor.warn(
                f"In '{name}', '{marker}' is a category. If it means missing, give --missing 'NA,{marker}'."
            )
        if stray := stray_word(seen):
            place = seen.word[1] if seen.word and seen.word[0] == stray else self.source
            raise InputError(
                f"{place}, column '{name}': '{stray}' occurs once, and is unlike the other categories. Correct or "
                f"remove it, or give it to --missing. If it is a category, {keep}."
            )
        for usual, *others in seen.spellings():
            spelled = listing(f"'{other}'" for other in others)
            self.monitor.warn(f"In '{name}', {spelled} is read as '{usual}'. If it is a category of its own, {keep}.")
        return labels

    def _declared(self, name: str) -> tuple[str, ...] | None:
        """The categories that the spec gives, on their own or beside starting values."""
        init = self.initial("columns", name, "categories")
        declared = (self.options.categories or {}).get(name) or (init if isinstance(init, list) else None)
        return tuple(category(str(label)) for label in declared) if declared else None

    def initial(self, *path: str) -> Any:
        """That part of the spec's starting values, if it is there."""
        part: Any = self.options.init
        for key in path:
            part = part.get(key) if isinstance(part, Mapping) else None
        return part

    def _implied_family(self, name: str) -> str | None:
        """The family that starting values name, or that a table of probabilities shows."""
        if "family" not in declarations(self.options.model):
            return None
        if (family := self.initial("columns", name, "family")) in tuple(FAMILIES):
            return str(family)
        table = self.initial("columns", name, "probabilities")
        return "categorical" if isinstance(table, list) and table and isinstance(table[0], list) else None

    def given(self, name: str) -> Column:
        """A predictor or covariate: text, or a column with declared categories, becomes dummies."""
        if not (self.surveys[name].is_labels or self._declared(name)):
            return self.numeric(name, "given")
        if not self._declared(name):
            self._refuse_guess(name, self.surveys[name])
        return self.categorical(name, "given")

    def supporting(self) -> dict[str, Column]:
        """The columns that any model may have beside those that it models."""
        options = self.options
        if options.weight and options.sampling_weight:
            raise InputError("Give --weight or --sampling-weight, not both. Multiply the two columns if you need to.")
        schema = {name: self.given(name) for name in (*(options.predictors or ()), *options.covariates)}
        for name in (options.trials, options.exposure):
            if isinstance(name, str):
                schema[name] = self.numeric(name, "given")
        if name := options.weight or options.sampling_weight:
            schema[name] = self.numeric(name, "weight")
        if options.label:
            schema[options.label] = self._label(options.label)
        return schema

    def _label(self, name: str) -> Column:
        """Its categories are the first components. Labels 0, 1, 2, ... are the components of those numbers."""
        if self.options.names:
            return Column("label", self.options.names)
        labels = self.categorical(name).categories or ()
        most = max(min(self.options.k or (0,)), len(labels))  # the smallest k that will be fitted
        if labels and all(label.isdecimal() and str(int(label)) == label and int(label) < most for label in labels):
            labels = tuple(map(str, range(max(map(int, labels)) + 1)))
        return Column("label", labels)


def _header(batch: Batch) -> tuple[str, list[str]]:
    return batch.origin.source, list(batch.columns)
