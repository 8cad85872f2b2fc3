"""The results as a Markdown table, which reads as well in a terminal."""

from fractions import Fraction

from benchmarks import machine, timing
from benchmarks.bench import Comparison, Measurement, Skipped
from benchmarks.jobs import Job
from benchmarks.rows import Row
from benchmarks.tour import COMMANDS, Times

HEADER = ("Row", "Work", "Peer", "Ours", "Peer's", "Ratio", "Must", "Aim", "Meets", "Our value", "Peer's value")
LEGEND = (
    "Ratio is the peer's time over ours; `>` marks a peer that was stopped. Values are log-likelihoods "
    f"(kmeans: inertia; lda: held-out perplexity), for a pass after {timing.SHORT_RUN} iterations."
)

Outcome = Comparison | Exception


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def _amount(side: Measurement) -> str:
    amount, unit = (1000 * side.amount, "ms") if side.unit == "s" and side.amount < 1 else (side.amount, side.unit)
    return f"{'> ' * side.capped}{_figure(amount)} {unit}"


def _value(side: Measurement) -> str:
    return "" if side.value is None else f"{side.value:,.2f}"


def _verdict(row: Row, comparison: Comparison, ratio: float) -> str:
    if comparison.worse:
        return "no"
    for name, target in (("Aim", row.aim), ("Must", row.must)):
        if target and ratio >= Fraction(target):
            return name
    if not row.must:
        return ""
    return "unknown" if comparison.peer.capped else "no"


def cells(row: Row, outcome: Outcome) -> tuple[str, ...]:
    if isinstance(outcome, Exception):
        verdict = "skipped" if isinstance(outcome, Skipped) else "failed"
        return row.name, row.work, row.peer, "", "", "", row.must, row.aim, verdict, "", ""
    ours, peer = outcome.ours, outcome.peer
    ratio = peer.amount / ours.amount
    times = _amount(ours), _amount(peer), "> " * peer.capped + _figure(ratio)
    targets = row.must, row.aim, _verdict(row, outcome, ratio)
    return row.name, row.work, row.peer, *times, *targets, _value(ours), _value(peer)


def note(outcome: Outcome) -> str:
    return str(outcome) if isinstance(outcome, Exception) else f"{outcome.note} {outcome.ours.note}".strip()


def _table(header: tuple[str, ...], body: list[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    lines = header, ["-" * width for width in widths], *body
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines) if body else ""


def _stop(job: Job, times: Times | Exception) -> tuple[str, ...]:
    if isinstance(times, Exception):
        return job.name, f"failed: {times}", *[""] * len(COMMANDS)
    pairs = (times.get(command, ()) for command in COMMANDS)
    return (
        job.name,
        job.work,
        *(" / ".join(f"{each:.{2 if each >= 0.095 else 3}f}" for each in pair if each is not None) for pair in pairs),
    )


def markdown(outcomes: dict[Row, Outcome], tour: dict[Job, Times | Exception], rates: str) -> str:
    paragraphs = [
        "A quick run on small inputs: these figures mean nothing." if timing.quick() else "",
        _table(HEADER, [cells(row, outcome) for row, outcome in outcomes.items()]),
        LEGEND if outcomes else "",
        "\n".join(f"- `{row.name}`: {note(outcome)}" for row, outcome in outcomes.items() if note(outcome)),
        "Seconds for each command as a whole process / as a call in Python on data in memory:" if tour else "",
        _table(("Job", "Data", *COMMANDS), [_stop(job, times) for job, times in tour.items()]),
        f"Hardware: {machine.hardware()}. {rates}",
        f"Versions: {machine.versions(package for row in outcomes for package in row.packages)}.",
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
