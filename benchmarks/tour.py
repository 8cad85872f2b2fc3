"""Every command on every model's jobs, as a whole process and as a call in Python. There is no peer for most."""

import json
from collections.abc import Sequence

from benchmarks import inputs
from benchmarks.bench import Bench
from benchmarks.jobs import Job

COMMANDS = ("fit", "predict", "score", "impute", "sample", "show", "plot")
Times = dict[str, tuple[float, float | None]]
_LACKING = {"kmeans": {"sample"}, "plsa": {"impute"}, "lda": {"impute"}}


def calls(bench: Bench, job: Job, commands: Sequence[str]) -> dict[str, float]:
    return bench.inside("emcli_calls", job.model, job.data(bench), job.spec(), json.dumps(commands)).value


def seconds(bench: Bench, job: Job) -> Times:
    data, spec, saved = job.data(bench), job.spec(), inputs.scratch(f"{job.name}.json")
    output = "-o", inputs.scratch("output.txt")
    fitted = bench.emcli("fit", job.model, data, "--spec", spec)
    saved.write_text(fitted.value)
    arguments = dict.fromkeys(("predict", "score", "impute"), (saved, data, *output))
    arguments["sample"] = arguments["predict"] if job.model == "regression" else (saved, *output)
    arguments |= {"show": (saved, *output), "plot": (saved, data, "-o", inputs.scratch("output.png"))}
    commands = [command for command in arguments if command not in _LACKING.get(job.model, ())]
    inside = calls(bench, job, commands)
    whole = {"fit": fitted} | {command: bench.emcli(command, *arguments[command]) for command in commands}
    return {command: (run.amount, inside.get(command)) for command, run in whole.items()}
