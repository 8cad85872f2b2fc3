"""What a result gains after the fit, on request: standard errors and bootstrap tests."""

from emcli.candidate import Candidate, Fitter
from emcli.result import Document


def add_findings(document: Document, winner: Candidate, candidates: list[Candidate], fitter: Fitter) -> None:
    return
