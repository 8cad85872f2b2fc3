"""The order of imports, the dependencies, and the package as it is installed."""

import ast
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import pytest

from tests.conftest import ROOT, SAMPLES

ORDER = [
    *("errors", "frozen", "values", "catalog", "options", "spec", "monitor", "runtime", "data", "domains", "params"),
    *("fields", "protocol", "families", "models", "engine", "analysis", "result", "fitting", "applying", "api"),
    *("plots", "cli"),
]
PACKAGE = ROOT / "emcli"
SOURCES = [path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE or not path.name.startswith("__")]


def layer(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def nodes(path):
    return ast.walk(ast.parse(path.read_text(encoding="utf-8")))


def imports(path):
    for node in nodes(path):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_a_package_imports_only_from_those_above_it():
    edges = {(layer(path), name[1]) for path in SOURCES for name in imports(path) if name[0] == "emcli" and name[1:]}
    edges = {(user, used) for user, used in edges if used != "__version__"}
    assert {(user, used) for user, used in edges if ORDER.index(used) > ORDER.index(user)} == set()
    assert not edges & {("engine", "models"), ("engine", "families")}


def test_only_the_command_line_prints():
    printing = {layer(path) for path in SOURCES for node in nodes(path) if getattr(node, "id", None) == "print"}
    assert printing == {"cli"}


def test_only_kernels_import_numba():
    users = {path.name for path in SOURCES if any(name[0] == "numba" for name in imports(path))}
    assert {name for name in users if not name.endswith("kernel.py")} == {"compiler.py", "lanes.py"}


def test_the_dependencies_are_what_is_imported():
    def canonical(requirement):
        return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {canonical(each) for each in project["dependencies"] + project["optional-dependencies"]["cluster"]}
    modules = {name[0] for path in SOURCES for name in imports(path)} - sys.stdlib_module_names - {"emcli"}
    owners = packages_distributions()
    assert {canonical(owners[module][0]) for module in modules} | {"dask"} == declared | {"distributed"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("arguments", [("gmm", SAMPLES / "faithful.csv"), ("hmm", SAMPLES / "weather.txt")])
def test_the_wheel_runs_outside_the_checkout(wheel, run, tmp_path, arguments):
    zipfile.ZipFile(wheel).extractall(tmp_path)  # The command's own folder comes first on its path.
    assert run("fit", *arguments, "-k", 2, "--starts", 2).json["fit"]["status"] == "converged"
    assert len(list((tmp_path / "emcli").rglob("*.py"))) == len(list(PACKAGE.rglob("*.py")))
