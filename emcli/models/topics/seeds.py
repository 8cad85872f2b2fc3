"""Starting values for topics."""

import numpy as np
from numpy.random import Generator

from emcli.data.batch import Array
from emcli.models.topics.corpus import Bags


def seeded_topics(bags: Bags, n_words: int, k: int, rng: Generator) -> Array:
    topics = rng.exponential(size=(k, n_words)) * (np.bincount(bags.words, bags.counts, n_words) + 1)
    return topics / topics.sum(1, keepdims=True)
