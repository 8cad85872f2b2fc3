"""Which words a topic model keeps. To the saved fit all others are unknown, so new text is treated alike."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from emcli.data.batch import Array, Batch, Labels
from emcli.data.cells import as_labels
from emcli.data.readers.words import COUNT, WORD
from emcli.data.rows import Rows
from emcli.data.schema import Column, Schema
from emcli.data.shards import Shards
from emcli.data.survey import count_codes
from emcli.errors import InputError, counted, listing
from emcli.frozen import frozen
from emcli.models.topics import stop_words
from emcli.monitor import Monitor
from emcli.options import Options

# In a small corpus, a word that occurs once or in most documents may well be what a topic is about.
_MIN_COUNTS = ((100_000, 5), (10_000, 2), (0, 1))  # from so many words in all, this default
_MAX_SHARE, _MANY_DOCUMENTS, _MANY_WORDS = 0.5, 200, 2000


@frozen
class Usage:
    source: str
    documents: int
    words: Sequence[str]
    counts: Array  # of each word
    spread: Array  # the documents that have each word


def choose_words(batches: Shards[Batch], options: Options, monitor: Monitor) -> tuple[Schema, Options]:
    usage = _total_usage(batches)
    if not usage.words:
        raise InputError(f"{usage.source} has no words, so the vocabulary is empty. Check the file, or --text.")
    options = _with_defaults(options, usage)
    given, kept, reports = _given_vocabulary(options), np.ones(len(usage.words), bool), []
    for reason, unwanted in _filters(usage, options, given).items():
        if (removed := np.flatnonzero(kept & unwanted)).size:
            kept[removed] = False
            examples = listing([usage.words[code] for code in removed[:4].tolist()])
            total = counted(usage.counts[removed].sum(), "word")
            reports.append(f"{total} ({removed.size:,} distinct) {reason}, such as {examples}")
    if not kept.any():
        raise InputError(
            f"{usage.source}: the vocabulary is empty after removing {'; '.join(reports)}. "
            "Keep more with --stop-words none, --min-count 1 or --max-share 1."
        )
    for report in reports:
        monitor.note(f"Removed {report}.")
    vocabulary = given or tuple(usage.words[code] for code in np.flatnonzero(kept).tolist())
    return {WORD: Column(categories=vocabulary, open=True), COUNT: Column()}, options


def _usage(batch: Batch) -> Usage:
    words, counts = as_labels(batch.columns[WORD]), batch.columns[COUNT]
    assert batch.units and not isinstance(counts, Labels)
    size, documents = len(words.texts), len(batch.units.names)
    spread = count_codes(words.codes, size)
    return Usage(batch.origin.source, documents, words.texts, count_codes(words.codes, size, counts), spread)


def _total_usage(batches: Shards[Batch]) -> Usage:
    """The commonest word first, and equally common ones by their spelling."""
    known, totals, sources, documents = dict[str, int](), np.zeros((2, 0)), list[str](), 0
    for part in batches.gather(_usage):
        codes = np.array([known.setdefault(word, len(known)) for word in part.words], np.int64)
        totals = np.pad(totals, [(0, 0), (0, len(known) - totals.shape[1])])
        totals[:, codes] += part.counts, part.spread
        sources.append(part.source)
        documents += part.documents
    words = list(known)
    order = np.array(sorted(np.flatnonzero(totals[0]).tolist(), key=words.__getitem__), np.int64)
    order = order[np.argsort(-totals[0, order], kind="stable")]
    return Usage(listing(dict.fromkeys(sources), 3), documents, [words[at] for at in order.tolist()], *totals[:, order])


def _with_defaults(options: Options, usage: Usage) -> Options:
    large = usage.documents >= _MANY_DOCUMENTS and len(usage.words) >= _MANY_WORDS
    return replace(
        options,
        stop_words=options.stop_words or stop_words.DEFAULT,
        min_count=options.min_count or next(count for size, count in _MIN_COUNTS if usage.counts.sum() >= size),
        max_share=options.max_share or (_MAX_SHARE if large else 1.0),
    )


def _given_vocabulary(options: Options) -> tuple[str, ...]:
    """That of an earlier fit or of starting values, which mean nothing with another."""
    typed = options.init.get("vocabulary") if isinstance(options.init, Mapping) else None
    words = tuple(map(str, typed)) if isinstance(typed, list) else (options.categories or {}).get(WORD, ())
    if len(set(words)) < len(words):
        raise InputError("init: vocabulary has a word twice. Give each word once.")
    return words


def _filters(usage: Usage, options: Options, given: tuple[str, ...]) -> dict[str, Array]:
    """For each reason to remove words, which they are."""
    if known := set(given):
        return {"that the starting values lack": np.array([word not in known for word in usage.words])}
    assert options.stop_words and options.min_count and options.max_share
    is_stop_word = stop_words.stop_test(options.stop_words)
    return {
        f"by --stop-words {options.stop_words}": np.array([is_stop_word(word) for word in usage.words]),
        f"by --min-count {options.min_count}": usage.counts < options.min_count,
        f"by --max-share {options.max_share:g}": usage.spread / usage.documents > options.max_share,
    }


def census(data: Shards[Rows]) -> dict[str, int]:
    parts = list(data.gather(_census))
    documents, words, removed, empty = np.sum([figures for figures, _ in parts], axis=0).tolist()
    distinct = int(np.count_nonzero(np.bincount(np.concatenate([seen for _, seen in parts]))))
    return {
        "documents": documents,
        "words": words,
        "distinct_words": distinct,
        "removed_words": removed,
        "empty_documents": empty,
    }


def _census(rows: Rows) -> tuple[list[int], Array]:
    known, counts = rows.columns[WORD] >= 0, rows.columns[COUNT]
    words, used = int(counts @ known), np.logical_or.reduceat(known, rows.offsets[:-1])
    seen = np.flatnonzero(np.bincount(rows.columns[WORD][known]))
    return [rows.n_units, words, int(counts.sum()) - words, int((~used).sum())], seen
