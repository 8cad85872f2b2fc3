"""Discrete Bayesian networks with hidden nodes and missing cells."""

from emcli.data.readers.tables import read_table
from emcli.models.bayesnet.model import BayesNet
from emcli.models.bayesnet.structure import choose_nodes
from emcli.protocol import Recipe

BAYESNET = Recipe(read_table, choose_nodes, BayesNet)
