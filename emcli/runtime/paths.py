"""Keeps what a command writes apart from what it reads, and leaves nothing else behind."""

import contextlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable
from pathlib import Path

from emcli.errors import InputError

SCRATCH = f"emcli-{os.urandom(6).hex()}-"  # how the names of this run's temporary folders begin


def refuse_overwriting(path: str | None, inputs: Iterable[object], flag: str = "-o") -> None:
    """Under any name: a link, another spelling, or standard input. Inputs that are no paths are passed over."""
    if not path or not (written := _identity(path)):
        return
    for source in inputs:
        if isinstance(source, str | os.PathLike) and _identity(0 if source == "-" else source) == written:
            name = "standard input" if source == "-" else os.fspath(source)
            raise InputError(f"{flag} {path} would overwrite an input ({name}). Choose another path.")


def refuse_clashes(outputs: dict[str, str | None], inputs: Iterable[object]) -> None:
    """Each output, by its flag, needs a file of its own."""
    inputs, taken = list(inputs), dict[str, str]()
    for flag, path in outputs.items():
        refuse_overwriting(path, inputs, flag)
        is_file = path and (_identity(path) or not os.path.lexists(path))
        if path and is_file and (other := taken.setdefault(os.path.realpath(path), flag)) != flag:
            raise InputError(f"{other} and {flag} both name {path}. Give each a file of its own.")


def require_folder(path: str | None, flag: str) -> None:
    """For a file that is opened only after the data is read, which may take long."""
    if path and not os.access(path if os.path.lexists(path) else Path(path).parent, os.W_OK):
        raise InputError(f"Cannot write {flag} {path}: its folder is absent or protected. Choose another path.")


def _identity(path: str | os.PathLike[str] | int) -> tuple[int, int] | None:
    """Of a plain file. Writing to a device or a pipe destroys nothing."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def sweep_scratch() -> None:
    """Remove the temporary folders of this run and its workers, where they had no chance to."""
    with contextlib.suppress(OSError):
        for folder in Path(tempfile.gettempdir()).glob(f"{SCRATCH}*"):
            shutil.rmtree(folder, ignore_errors=True)
