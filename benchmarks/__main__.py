"""Time emcli and its peers side by side, and print the ratios."""

import argparse
import os
import sys
from pathlib import Path

from benchmarks import machine, report, timing
from benchmarks.bench import Bench, Failed, Skipped
from benchmarks.rows import ROWS, Row


def _file(name: str) -> Path:
    if not Path(name).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {name}")
    return Path(name).resolve()


def _arguments() -> argparse.Namespace:
    names = ", ".join(row.name for row in ROWS)
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__, epilog=f"Rows: {names}.")
    add = parser.add_argument
    add("words", nargs="*", help="run the rows that any of these name, in whole or in part: hmm, gmm-pass, lda")
    add("--quick", action="store_true", help="small inputs and no repeats, to see that everything runs")
    add("--corpus", type=_file, metavar="PATH", help="English text with one document a line, for plsa and lda")
    add("--network", type=_file, metavar="PATH", help="the alarm network as a BIF file, for bayesnet")
    add("--markdown", type=Path, metavar="FILE", help="also keep the table here, rewritten after every row")
    add("--cap", type=float, default=40, metavar="SECONDS", help="when to stop a peer's script (default 40)")
    arguments = parser.parse_intermixed_args()
    for word in arguments.words:
        if not any(row.matches(word) for row in ROWS):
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


def main() -> int:
    arguments = _arguments()
    if arguments.quick:
        os.environ[timing.QUICK_VARIABLE] = "1"
    bench = Bench(arguments.cap, arguments.corpus, arguments.network)
    chosen = [row for row in ROWS if not arguments.words or any(map(row.matches, arguments.words))]
    outcomes: dict[Row, report.Outcome] = {}
    try:
        for row in chosen:
            seconds, outcomes[row] = timing.timed(_attempt, row, bench)
            shown = dict(zip(report.HEADER, report.cells(row, outcomes[row]), strict=True))
            progress = f"[{seconds:3.0f} s] {row.name:<24}{shown['Ratio']:>8} {shown['Meets']:<8}"
            print(progress, report.note(outcomes[row]), file=sys.stderr)
            if arguments.markdown:
                arguments.markdown.write_text(report.markdown(outcomes), encoding="utf-8")
    finally:
        print(report.markdown(outcomes), end="")
    return any(isinstance(outcome, Failed) for outcome in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
