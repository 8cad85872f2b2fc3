"""Topic models: from documents to distributions over words."""

from dataclasses import replace

from emcli.data.batch import Batch
from emcli.data.readers.documents import read_documents
from emcli.data.schema import Schema
from emcli.data.shards import Shards
from emcli.models.topics.lda import ETA, Lda
from emcli.models.topics.plsa import ALPHA, Plsa
from emcli.models.topics.vocabulary import census, choose_words
from emcli.monitor import Monitor
from emcli.options import Options
from emcli.protocol import Recipe


def _choose_with_priors(batches: Shards[Batch], options: Options, monitor: Monitor) -> tuple[Schema, Options]:
    return choose_words(batches, replace(options, alpha=options.alpha or ALPHA, eta=options.eta or ETA), monitor)


PLSA = Recipe(read_documents, choose_words, Plsa, needs_k=True, unit="document", held_out="perplexity", census=census)
LDA = PLSA._replace(choose=_choose_with_priors, build=Lda)
