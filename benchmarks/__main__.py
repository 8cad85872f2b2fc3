"""Time emcli and its peers side by side, and print the ratios."""

import argparse
import os
import sys
from pathlib import Path

from benchmarks import machine, report, timing, tour
from benchmarks.areas import bounds
from benchmarks.bench import Bench, Failed, Skipped
from benchmarks.jobs import JOBS, Job
from benchmarks.rows import ROWS, Row, matches


def _file(name: str) -> Path:
    if not Path(name).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {name}")
    return Path(name).resolve()


def _arguments() -> argparse.Namespace:
    names = ", ".join(row.name for row in ROWS)
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__, epilog=f"Rows: {names}.")
    add = parser.add_argument
    add("words", nargs="*", help="run the rows that any of these name, in whole or in part: hmm, gmm-pass, tour-lda")
    add("--quick", action="store_true", help="small inputs and no repeats, to see that everything runs")
    add("--corpus", type=_file, metavar="PATH", help="English text with one document a line, for plsa and lda")
    add("--network", type=_file, metavar="PATH", help="the alarm network as a BIF file, for bayesnet")
    add("--markdown", type=Path, metavar="FILE", help="also keep the table here, rewritten after every row")
    add("--cap", type=float, default=40, metavar="SECONDS", help="when to stop a peer's script (default 40)")
    arguments = parser.parse_intermixed_args()
    for word in arguments.words:
        if not any(
            matches(name, [word]) for name in [*(row.name for row in ROWS), *(f"tour-{job.name}" for job in JOBS)]
        ):
            parser.error(f"no row matches '{word}'. The rows are {names}.")
    return arguments


def _attempt(row: Row, bench: Bench) -> report.Outcome:
    if absent := [package for package in row.packages if machine.version(package) is None]:
        return Skipped(f"{', '.join(absent)} is not installed")
    try:
        return row.measure(bench)
    except (Skipped, Failed) as reason:
        return reason
    except Exception as error:  # Whatever goes wrong in one row, the others are still worth having.
        return Failed(f"{type(error).__name__}: {error}")


def _visit(job: Job, bench: Bench) -> tour.Times | Failed:
    try:
        return tour.seconds(bench, job)
    except Failed as reason:
        return reason


def main() -> int:
    arguments = _arguments()
    if arguments.quick:
        os.environ[timing.QUICK_VARIABLE] = "1"
    bench = Bench(arguments.cap, arguments.corpus, arguments.network)
    flops, bandwidth = bounds.rates(bench)
    rates = f"One core multiplies matrices at {flops:.0f} GFLOP/s, and reads memory at {bandwidth:.0f} GB/s."
    outcomes: dict[Row, report.Outcome] = {}
    visits: dict[Job, tour.Times | Exception] = {}

    def keep(seconds: float, name: str, remark: str) -> None:
        print(f"[{seconds:3.0f} s] {name:<30}{remark}", file=sys.stderr)
        if arguments.markdown:
            arguments.markdown.write_text(report.markdown(outcomes, visits, rates), encoding="utf-8")

    try:
        for row in (row for row in ROWS if matches(row.name, arguments.words)):
            seconds, outcomes[row] = timing.timed(_attempt, row, bench)
            shown = dict(zip(report.HEADER, report.cells(row, outcomes[row]), strict=True))
            keep(seconds, row.name, f"{shown['Ratio']:>8} {shown['Meets']:<8} {report.note(outcomes[row])}")
        for job in (job for job in JOBS if matches(f"tour-{job.name}", arguments.words)):
            seconds, visits[job] = timing.timed(_visit, job, bench)
            keep(seconds, f"tour-{job.name}", "")
    finally:
        print(report.markdown(outcomes, visits, rates), end="")
    return any(isinstance(outcome, Failed) for outcome in [*outcomes.values(), *visits.values()])


if __name__ == "__main__":
    sys.exit(main())
