"""The command that writes a fit in another program's format."""

import typer

from emcli.cli.apply import FitFile, Pick
from emcli.cli.flags import Output
from emcli.cli.help import Command
from emcli.cli.terminal import destination, say
from emcli.errors import InputError, listing

app = typer.Typer(rich_markup_mode=None)


@app.command(cls=Command, epilog="network.json -o network.bif")
def export(fit: FitFile, pick: Pick = None, output: Output = None) -> None:
    """A fitted Bayesian network as a BIF file. pyAgrum, pgmpy and others read it."""
    from emcli.models.bayesnet import BayesNet
    from emcli.models.bayesnet.bif import spellings, write_bif
    from emcli.result.file import load_results

    saved = load_results(fit, pick).single().first
    if not isinstance(model := saved.model, BayesNet):
        raise InputError(f"{fit} is a fit of {saved.options.model}. Only a fit of bayesnet can be written as BIF.")
    with destination(output, inputs=[fit]) as file:
        file.writelines(line.encode() for line in write_bif(model.network, model.tables(saved.params)))
    changed = {
        f"'{old}' as {new}": None for each in spellings(model.network) for old, new in each.items() if old != new
    }
    if changed:
        say(f"Warning: BIF cannot spell every name, so the file has {listing(changed)}.")
