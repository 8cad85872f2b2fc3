"""The hardware and the installed packages."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path

R_PACKAGES = ("R", "mclust", "flexmix", "poLCA")


@cache
def version(package: str) -> str | None:
    """None where the package is not installed."""
    if package not in R_PACKAGES:
        return next((found.version for found in metadata.distributions(name=package)), None)
    if shutil.which("Rscript") is None:
        return None
    expression = f"cat(format(packageVersion('{'base' if package == 'R' else package}')))"
    return subprocess.run(["Rscript", "-e", expression], capture_output=True, text=True).stdout or None


def versions(peers: Iterable[str]) -> str:
    packages = dict.fromkeys(["emcli", "numpy", "numba", "scipy", "pandas", "pyarrow", "R", *peers])
    installed = [f"{package} {version(package)}" for package in packages if version(package)]
    return ", ".join([f"Python {platform.python_version()}", *installed])


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    model = re.search(r"model name\s*: (.*)", text)
    vectors = [name for flag, name in [("avx512f", "AVX-512"), ("avx2", "AVX2")] if flag in text]
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    processor = model[1] if model else platform.machine()
    return ", ".join([processor, *vectors[:1], f"{os.cpu_count()} cores", f"{memory:.0f} GiB", platform.system()])
