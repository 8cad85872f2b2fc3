"""Writes docs/options.md from the declarations: python -m tests.options_page"""

from emcli.catalog import MODELS
from emcli.options import DECLARATIONS, declarations, flag
from tests.conftest import ROOT

PAGE = ROOT / "docs" / "options.md"
OPENING = """# Options of `fit`

Each option is a flag, a key of a [spec](specs.md) and a keyword of [`emcli.fit`](python.md), except that a few have no
flag. `emcli fit MODEL --help` lists the flags of one model. `--spec FILE` reads a spec, and `-o FILE` takes the result.
"""


def row(key):
    declared = DECLARATIONS[key]
    models = [model for model in MODELS if key in declarations(model)]
    usage = "" if declared.metavar == "" else f"`{flag(key)} {declared.metavar or ''}".strip() + "`"
    cells = [f"`{key}`", usage, declared.help, "all" if len(models) == len(MODELS) else ", ".join(models)]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


def page():
    text = OPENING
    for panel in dict.fromkeys(each.panel for each in DECLARATIONS.values()):
        text += f"\n## {panel}\n\n| Key | Flag | Meaning | Models |\n|---|---|---|---|\n"
        text += "".join(row(key) for key, each in DECLARATIONS.items() if each.panel == panel)
    return text


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
