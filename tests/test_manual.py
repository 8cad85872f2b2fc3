"""The manual and the example specs do what they say."""

import os
import re
import subprocess
import sys
import types

import numpy as np
import pytest

from emcli import catalog
from emcli.fitting.single import fit_sources
from emcli.monitor import Monitor
from emcli.options import Options
from tests import options_page
from tests.conftest import CONFIGS, ROOT, SAMPLES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if line.startswith("emcli ")]


def anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run_in_shell(lines, folder):
    for shipped in (SAMPLES, CONFIGS):
        (folder / shipped.name).symlink_to(shipped)
    for line in lines:
        script = f'set -o pipefail; emcli() {{ "$PYTHON" -m emcli "$@"; }}; {line}'
        environment = os.environ | {"PYTHON": sys.executable}
        done = subprocess.run(["bash", "-c", script], cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{line}\n{done.stderr}"


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_every_command_runs(page, tmp_path):
    run_in_shell(commands(page), tmp_path)


@pytest.mark.parametrize("spec", sorted(CONFIGS.glob("*.yaml")), ids=lambda spec: spec.name)
def test_every_spec_runs_as_its_first_line_says(spec, tmp_path):
    command = spec.read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
    assert f"--spec configs/{spec.name}" in command
    run_in_shell([command], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
        assert not heading or heading in anchors(page.parent / target), f"{target}#{heading}"


def test_the_readme_lists_every_page_and_every_sample_has_its_credit():
    readme, credits = (path.read_text(encoding="utf-8") for path in (PAGES[0], SAMPLES / "README.md"))
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    assert [file.name for file in SAMPLES.iterdir() if file.name not in credits] == ["README.md"]


def test_the_page_of_options_is_current():
    assert options_page.PAGE.read_text(encoding="utf-8") == options_page.page(), "run python -m tests.options_page"


def test_the_example_family_works(monkeypatch):
    module = types.ModuleType("emcli.families.geometric")
    exec(blocks(ROOT / "docs" / "families.md", "python")[0], vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setitem(catalog.FAMILIES, "geometric", catalog.FamilyEntry("geometric:Geometric", "counts"))
    failures = np.random.default_rng(0).geometric(np.repeat([0.5, 0.02], [3000, 1000])) - 1
    result = fit_sources([failures], Options("mixture", k=(2,), family="geometric"), Monitor())
    assert result["parameters"]["columns"]["column_1"]["probabilities"] == pytest.approx([0.5, 0.02], rel=0.1)
