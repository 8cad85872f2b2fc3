"""A saved fit of each model, beside its data, in tests/format_1/. They prove that old results keep opening.

`python tests/saved_fits.py` makes those that are missing. It never replaces one: a file that stops opening is a fault.
The corpus is simulated, and the tables are the first rows of files in sample_data/.
"""

import contextlib
from pathlib import Path

import numpy as np

import emcli

FOLDER = Path(__file__).resolve().parent / "format_1"
SAMPLES = FOLDER.parent.parent / "sample_data"
TOPICS = ("apple pear plum cherry grape melon", "piano violin flute cello drum harp")
BAG = {"Bag": [], "Flavor": ["Bag"], "Wrapper": ["Bag"], "Holes": ["Bag"]}

# For each model: the data, how many of its lines, and the options.
FITS = {
    "gmm": ("faithful.csv", 81, {"k": "1..2", "standard_errors": True, "bootstrap": 5}),
    "kmeans": ("faithful.csv", 81, {"k": 2}),
    "mixture": ("death_notices.csv", None, {"k": 2, "family": "poisson", "weight": "days"}),
    "lca": ("carcinoma.csv", None, {"k": 2, "prior": 1}),
    "hmm": ("weather.txt", 10, {"names": ["Rainy", "Sunny"]}),
    "regression": (
        "coffee.csv",
        241,
        {"k": 2, "response": "rating", "predictors": "price,brand", "covariates": "age", "group": "person"},
    ),
    "dfactor": ("job_survey.csv", 201, {"factors": 2, "family": "ordinal", "exclude": "age", "prior": 1}),
    "bayesnet": ("candy.csv", None, {"network": BAG, "hidden": {"Bag": 2}, "weight": "count"}),
    "plsa": ("corpus.txt", None, {"k": 2}),
    "lda": ("corpus.txt", None, {"k": 2}),
}


def fit_path(model):
    return FOLDER / f"{model}.json"


def data_path(model):
    return FOLDER / FITS[model][0]


def _corpus():
    rng, words = np.random.default_rng(0), [topic.split() for topic in TOPICS]
    documents = [[rng.choice(words[int(rng.random() < share)]) for _ in range(12)] for share in rng.beta(0.1, 0.1, 40)]
    return [" ".join(document) + "\n" for document in documents]


def make(model):
    name, length, options = FITS[model]
    if not data_path(model).exists():
        lines = _corpus() if name == "corpus.txt" else (SAMPLES / name).read_text().splitlines(keepends=True)
        data_path(model).write_text("".join(lines[:length]))
    with contextlib.chdir(FOLDER):
        emcli.fit(model, name, **options).save(fit_path(model))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for model in FITS:
        if not fit_path(model).exists():
            make(model)
            print(f"Wrote {fit_path(model).name}")
