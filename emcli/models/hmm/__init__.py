"""Hidden Markov models over any family."""

from emcli.data.readers.sequences import read_sequences
from emcli.models.hmm.columns import choose_columns
from emcli.models.hmm.model import HiddenMarkov
from emcli.protocol import Recipe

HMM = Recipe(read_sequences, choose_columns, HiddenMarkov, unit="sequence")
