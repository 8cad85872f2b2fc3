"""Tables with a line for each of several fits: the candidates of one result, and the fits of --by or --each."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from emcli.cli.measures import FIGURES, LESSER, figure
from emcli.cli.table import Table
from emcli.options import CRITERIA
from emcli.result.file import Results
from emcli.result.saved import Document

_Entry = Mapping[str, Any]

_MOST_IN_BRIEF = 14
_SHORT = {"log_likelihood": "LL", "n_parameters": "P", "relative_entropy": "entropy", "mean_coherence": "coherence"}
_NEVER = ("log_posterior", "entropy_r2", "classification_error")
_NOT_IN_BRIEF = (*LESSER, "g_squared", "df", "relative_entropy")
_MARKS = {"degenerate": ("!", "degenerate, so never chosen"), "max_iter": ("?", "not converged")}


def candidates(document: Document, brief: bool) -> Iterator[Table]:
    if not (entries := document.get("selection")):
        return
    stubs = ["k", "covariance"] if len({entry.get("covariance") for entry in entries}) > 1 else ["k"]
    criterion = document["spec"].get("criterion") or next(key for key in ("perplexity", "bic") if key in entries[0])
    keys = _shared_figures(entries, {*_NEVER, *_NOT_IN_BRIEF * brief} - {criterion})
    sound = [entry for entry in entries if entry["status"] != "degenerate"]
    lowest = {key: min(entry[key] for entry in sound) for key in keys if sound and key in (*CRITERIA, criterion)}
    notes = [f"* lowest. Chosen by {'held-out ' * (criterion not in CRITERIA)}{FIGURES[criterion][0]}."]
    if min(entry["k"] for entry in entries) < document["spec"]["k"] == max(entry["k"] for entry in entries):
        notes.append("No larger k was tried.")
    if brief and len(entries) > _MOST_IN_BRIEF:
        notes.append(f"These are the best {_MOST_IN_BRIEF} of {len(entries)}; emcli show has all.")
        entries = sorted(entries, key=lambda each: (each["status"] == "degenerate", each[criterion]))[:_MOST_IN_BRIEF]
    statuses = {entry["status"] for entry in entries}
    notes += [f"{mark} {meaning}." for status, (mark, meaning) in _MARKS.items() if status in statuses]
    rows = [[*(str(entry[key]) for key in stubs), *_candidate(entry, keys, lowest)] for entry in entries]
    yield Table("Candidates", [*stubs, *map(_heading, keys), "smallest", "at best"], rows, len(stubs), " ".join(notes))


def _candidate(entry: _Entry, keys: list[str], lowest: Mapping[str, float]) -> list[str]:
    cells = [figure(key, entry[key], 2) + "*" * (entry[key] == lowest.get(key)) for key in keys]
    cells[0] += _MARKS[entry["status"]][0] if entry["status"] in _MARKS else ""
    return [*cells, f"{entry['smallest_class']:.1%}", "{at_best}/{run}".format_map(entry["starts"])]


def overview(results: Results) -> Table:
    """Of the fits of --by or --each."""
    documents = {name: saved.document for name, saved in results.fits.items()}
    keys = _shared_figures([each["fit"] for each in documents.values()], {*_NEVER, *_NOT_IN_BRIEF, "aic"})
    chosen = [key for key in ("k", "covariance") if all(key in each["spec"] for each in documents.values())]
    rows = [
        [
            *(name, each["fit"]["status"], *(str(each["spec"][key]) for key in chosen), f"{each['data']['n']:.0f}"),
            *(figure(key, each["fit"][key], 2) for key in keys),
        ]
        for name, each in documents.items()
    ]
    return Table("Fits", [str(results.key), "status", *chosen, "n", *map(_heading, keys)], rows, 2 + len(chosen))


def _shared_figures(entries: Sequence[_Entry], hidden: set[str]) -> list[str]:
    return [key for key in FIGURES if key not in hidden and all(key in entry for entry in entries)]


def _heading(key: str) -> str:
    return _SHORT.get(key, FIGURES[key][0])


def bootstrap_tests(document: Document) -> Iterator[Table]:
    tested = [entry for entry in document.get("selection", ()) if "bootstrap" in entry]
    several = len({entry.get("covariance") for entry in tested}) > 1
    rows = [
        [
            f"{entry['k'] - 1} against {entry['k']}" + (f", {entry['covariance']}" if several else ""),
            *(f"{entry['bootstrap'][key]:.3f}" for key in ("statistic", "critical_value")),
            f"{entry['bootstrap']['p_value']:.{max(3, len(str(entry['bootstrap']['replicates'])))}f}",
            str(entry["bootstrap"]["replicates"]),
        ]
        for entry in tested
    ]
    if rows:
        header = ["k", "2 x gain in LL", "95% point", "p", "replicates"]
        yield Table("Bootstrap likelihood-ratio tests", header, rows, note="A small p speaks for the larger k.")
