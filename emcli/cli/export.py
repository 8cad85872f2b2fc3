"""The command that writes a fit in another program's format."""

import typer

from emcli.cli.apply import FitFile
from emcli.cli.flags import Output
from emcli.cli.terminal import destination, say

app = typer.Typer()


@app.command()
def export(fit: FitFile, output: Output = None) -> None:
    """A fitted Bayesian network as a BIF file, for pyAgrum, pgmpy and others."""
    from emcli.errors import InputError, listing
    from emcli.models.bayesnet import BayesNet
    from emcli.models.bayesnet.bif import spellings, write_bif
    from emcli.result.file import read_results
    from emcli.result.saved import Saved

    documents = read_results(fit)
    if len(documents) > 1:
        raise InputError(f"{fit} holds {len(documents):,} fits, and a BIF file holds one network. Give one line of it.")
    saved = Saved.of(documents[0], fit)
    if not isinstance(model := saved.model, BayesNet):
        raise InputError(f"{fit} is a fit of {saved.options.model}. Only a fit of bayesnet can be written as BIF.")
    with destination(output, inputs=[fit]) as file:
        file.writelines(line.encode() for line in write_bif(model.network, model.tables(saved.params)))
    changed = {
        f"'{old}' as {new}": None for each in spellings(model.network) for old, new in each.items() if old != new
    }
    if changed:
        say(f"Warning: BIF cannot spell every name, so the file has {listing(changed)}.")
