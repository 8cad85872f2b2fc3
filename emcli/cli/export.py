"""The command that writes a fit in another program's format."""

import typer

from emcli.cli.apply import FitFile
from emcli.cli.flags import Output
from emcli.cli.terminal import destination, say

app = typer.Typer()


@app.command()
def export(fit: FitFile, output: Output = None) -> None:
    """A fitted Bayesian network as a BIF file, for pyAgrum, pgmpy and others."""
    from emcli.errors import InputError
    from emcli.initial import read_results
    from emcli.models.bayesnet import BayesNet
    from emcli.models.bayesnet.bif import spellings, write_bif
    from emcli.result import Saved

    documents = read_results(fit)
    if len(documents) > 1:
        raise InputError(f"{fit} holds {len(documents):,} fits, and a BIF file holds one network. Give one line of it.")
    saved = Saved.of(documents[0], fit)
    if not isinstance(model := saved.model, BayesNet):
        raise InputError(f"{fit} is a fit of {saved.options.model}. Only a fit of bayesnet can be written as BIF.")
    with destination(output, inputs=[fit]) as file:
        file.writelines(line.encode() for line in write_bif(model.network, model.tables(saved.params)))
    for names in (model.network.names, *model.network.states):
        for name, word in zip(names, spellings(names), strict=True):
            if name != word:
                say(f"Warning: BIF has no way to spell '{name}', so it is written as {word}.")
