"""The tables of models and families. They name modules rather than import them, so that --help stays quick."""

from importlib import import_module
from typing import Any, Literal, NamedTuple


class FamilyEntry(NamedTuple):
    place: str  # of its class, under emcli.families
    support: Literal["reals", "positives", "counts", "labels"]


FAMILIES = {
    "gaussian": FamilyEntry("diagonal:DiagonalGaussian", "reals"),
    "student": FamilyEntry("student:Student", "reals"),
    "categorical": FamilyEntry("categorical:Categorical", "labels"),
    "ordinal": FamilyEntry("ordinal:Ordinal", "labels"),
    "bernoulli": FamilyEntry("binomial:Bernoulli", "labels"),
    "binomial": FamilyEntry("binomial:Binomial", "counts"),
    "poisson": FamilyEntry("rates:Poisson", "counts"),
    "negative-binomial": FamilyEntry("negative_binomial:NegativeBinomial", "counts"),
    "exponential": FamilyEntry("rates:Exponential", "positives"),
    "gamma": FamilyEntry("gamma:Gamma", "positives"),
}


class ModelEntry(NamedTuple):
    recipe: str  # where its Recipe is, under emcli.models
    summary: str
    example: str
    options: str  # those it takes beside the general ones
    families: tuple[str, ...] = tuple(FAMILIES)  # the choices, if it takes --family


_TABLE = "columns exclude weight sampling_weight categories"
_CLASSES = f"{_TABLE} k criterion label names prior fixed standard_errors bootstrap"
_FAMILIES = "family families trials"
_RESPONSE = "response predictors shared exposure"
_TOPICS = "k names text vocabulary stop_words min_count max_share keep_case"

MODELS = {
    "gmm": ModelEntry(
        "mixture:GMM",
        "A mixture of Gaussians, for one numeric column or many.",
        "data.csv -k 2",
        f"{_CLASSES} covariance covariates",
    ),
    "hmm": ModelEntry(
        "hmm:HMM",
        "A hidden Markov model, for one sequence or many.",
        "seq.txt -k 2",
        f"{_CLASSES} {_FAMILIES} {_RESPONSE} covariance group symbols",
        (*FAMILIES, "multinomial"),
    ),
    "kmeans": ModelEntry(
        "kmeans:KMEANS",
        "k-means: each row belongs to the nearest centre.",
        "data.csv -k 3",
        f"{_TABLE} k label names fixed",
    ),
    "mixture": ModelEntry(
        "mixture:MIXTURE",
        "A mixture of counts, durations or any other family, one a column.",
        "counts.csv -k 2 --family poisson",
        f"{_CLASSES} {_FAMILIES} covariates",
    ),
    "lca": ModelEntry(
        "mixture:LCA",
        "Latent class analysis, for survey answers and other labels.",
        "survey.csv -k 1..5",
        f"{_CLASSES} {_FAMILIES} covariates direct_effects",
    ),
    "dfactor": ModelEntry(
        "dfactor:DFACTOR",
        "Discrete factors: latent classes on a grid of ordered levels.",
        "survey.csv --factors 2",
        f"{_TABLE} label names prior fixed standard_errors family families covariates direct_effects"
        " factors levels correlated zero_effects",
        ("categorical", "ordinal", "gaussian", "poisson"),
    ),
    "regression": ModelEntry(
        "regression:REGRESSION",
        "A mixture of regressions (latent class regression).",
        "data.csv -k 2 --response y --predictors x1,x2",
        f"{_CLASSES} {_RESPONSE} family trials group covariates",
        ("gaussian", "poisson", "bernoulli", "binomial", "multinomial", "ordinal"),
    ),
    "bayesnet": ModelEntry(
        "bayesnet:BAYESNET",
        "The tables of a discrete Bayesian network, with hidden nodes and missing cells.",
        "data.csv --spec network.yaml",
        "weight sampling_weight categories prior fixed standard_errors network hidden",
    ),
    "plsa": ModelEntry(
        "topics:PLSA",
        "Topics by probabilistic latent semantic analysis.",
        "corpus.txt -k 20",
        _TOPICS,
    ),
    "lda": ModelEntry(
        "topics:LDA",
        "Topics by latent Dirichlet allocation.",
        "corpus.txt -k 20",
        f"{_TOPICS} alpha eta learn_alpha",
    ),
}


def find(package: str, place: str) -> Any:
    module, name = place.split(":")
    return getattr(import_module(f"emcli.{package}.{module}"), name)
