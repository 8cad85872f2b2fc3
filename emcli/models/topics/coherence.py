"""Whether a topic's top words belong together."""

from functools import partial

import numpy as np

from emcli.data.batch import Array
from emcli.data.rows import Rows
from emcli.data.shards import Shards
from emcli.models.topics.corpus import Bags
from emcli.params import Stats, add


def coherence(top: Array, n_words: int, data: Shards[Rows]) -> Array:
    """For each row of `top`, the mean over its pairs of words of their normalised pointwise mutual information in the
    documents: −1 if they never meet, 0 if they are independent, and 1 if neither occurs without the other."""
    first, second = np.triu_indices(top.shape[1], 1)
    if not len(first):
        return np.zeros(len(top))
    sums = add(data.gather(partial(_meetings, top, n_words)))
    shares = sums["meetings"] / sums["documents"]
    both, apart = shares[:, first, second], shares[:, first, first] * shares[:, second, second]
    with np.errstate(all="ignore"):
        return np.select([both == 0, both == 1], [-1.0, 1.0], np.log(apart) / np.log(both) - 1).mean(1)


def _meetings(top: Array, n_words: int, rows: Rows) -> Stats:
    """(k, top, top): the documents that have both words."""
    bags = Bags.of(rows, np.ones(n_words, bool))
    used = np.flatnonzero(np.bincount(top.ravel()))
    slots = np.full(n_words, len(used))
    slots[used] = np.arange(len(used))
    has = np.zeros((len(used) + 1, len(bags)), bool)
    has[slots[bags.words], bags.documents] = True
    tables = (has[words].astype(float) for words in slots[top])
    return {"meetings": np.array([table @ table.T for table in tables]), "documents": has.any(0).sum()}
