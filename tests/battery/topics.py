"""Topic models. Their oracles are dense, and estimate the documents' shares anew."""

import numpy as np
import pandas as pd
from scipy.special import digamma, gammaln

from tests.battery.case import Case

WORDS = np.array(["ant", "bee", "cat", "dog", "eel", "fox"])  # in the order of their frequency
TOPICS = np.array([[0.5, 0.0, 0.3, 0.0, 0.14, 0.06], [0.0, 0.6, 0.0, 0.35, 0.0, 0.05]])
ALPHA, ETA = 1.0, 0.5


def documents(rng, n):
    shares = rng.dirichlet([0.6, 0.4], n)
    return pd.DataFrame({"text": [" ".join(rng.choice(WORDS, 40, p=each @ TOPICS)) for each in shares]})


def count_matrix(texts, vocabulary):
    return np.array([[words.count(word) for word in vocabulary] for words in map(str.split, texts)], float)


def expected_logs(posteriors):
    return digamma(posteriors) - digamma(posteriors.sum(1, keepdims=True))


def divergence(posteriors, prior):
    """Of each row's Dirichlet from the prior, summed."""
    prior = np.broadcast_to(prior, posteriors.shape)
    normalisers = [gammaln(each.sum(1)).sum() - gammaln(each).sum() for each in (posteriors, prior)]
    return normalisers[0] - normalisers[1] + ((posteriors - prior) * expected_logs(posteriors)).sum()


def bound(counts, by_document, by_topic, alpha, eta):
    chances = np.exp(expected_logs(by_document)) @ np.exp(expected_logs(by_topic))
    return (counts * np.log(chances)).sum() - divergence(by_document, alpha) - divergence(by_topic, eta)


def plsa_oracle(parameters, frame):
    """With two topics, a document's likelihood is concave in its one share, so bisection finds the top."""
    counts, (first, second) = count_matrix(frame["text"], parameters["vocabulary"]), np.array(parameters["topics"])
    low, high = np.zeros((len(counts), 1)), np.ones((len(counts), 1))
    for _ in range(45):
        middle = (low + high) / 2
        chances = middle * first + (1 - middle) * second
        rising = (counts * (first - second) / chances).sum(1, keepdims=True) > 0
        low, high = np.where(rising, middle, low), np.where(rising, high, middle)
    return (counts * np.log(chances)).sum()


def lda_oracle(parameters, frame):
    counts = count_matrix(frame["text"], parameters["vocabulary"])
    by_topic = np.array(parameters["topics"]) * np.array(parameters["concentrations"])[:, None]
    topics, by_document = np.exp(expected_logs(by_topic)), np.ones((len(counts), len(by_topic)))
    for _ in range(200):
        shares = np.exp(expected_logs(by_document))
        by_document = ALPHA + shares * (counts / (shares @ topics) @ topics.T)
    return bound(counts, by_document, by_topic, ALPHA, ETA)


SKIP = {
    "plain_em_rises_and_needs_no_guard_in_closed_form": "shares are not saved; test_topics follows every pass",
    "gradient_matches_differences": "no gradient",
    "gradient_vanishes_at_the_fit": "no gradient",
    "start_is_not_the_truth": "a start is itself a short run of EM, with more topics",
    "weight_two_equals_a_repeated_row": "documents have no weights",
    "saved_fit_scores_its_own_data": "shares are estimated anew; test_topics allows for that",
}
OPTIONS = {"k": 2, "text": "text", "starts": 1, "tol": 1e-13}
TRUTH = {"topics": TOPICS.tolist()}

CASES = [
    Case("plsa", "plsa", OPTIONS, documents, plsa_oracle, TRUTH, 0.05, 600, skip=SKIP),
    Case("lda", "lda", OPTIONS | {"alpha": ALPHA, "eta": ETA}, documents, lda_oracle, TRUTH, 0.05, 600, skip=SKIP),
]
