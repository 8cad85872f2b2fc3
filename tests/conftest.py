import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "sample_data"
CONFIGS = ROOT / "configs"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def _refuse(constant):
    raise ValueError(f"{constant} is not JSON")


@dataclass
class Finished:
    returncode: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout, parse_constant=_refuse)


@pytest.fixture
def run(tmp_path):
    """The real command, in a scratch folder. It must end with `exit`, unless that is None, and show no traceback."""

    def command(*arguments, exit=0, input=None, env=None):
        done = subprocess.run(
            [sys.executable, "-m", "emcli", *map(str, arguments)],
            cwd=tmp_path,
            input=input,
            env=env,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert exit is None or done.returncode == exit, done.stderr
        return Finished(done.returncode, done.stdout, done.stderr)

    return command
