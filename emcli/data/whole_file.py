"""Files that are written whole or not at all."""

import errno
import gzip
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal, cast

from emcli.errors import InputError

drafts: set[Path] = set()  # files that are being written, for an interrupt to remove


@contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A stream whose content replaces `path` only if the block ends well, gzipped if its name says so."""
    with _replacing(path) as file:
        if os.fspath(path).lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0) as packed:
                yield cast(BinaryIO, packed)
        else:
            yield file


@contextmanager
def _replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A device or a pipe is written directly."""
    if _is_stream(Path(path)):
        with _opened(Path(path), "ab", path) as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    if existing := os.path.lexists(target):
        _opened(target, "ab", path).close()  # Renaming would get round a file's write protection.
    draft = target.with_name(f".{target.name[:50]}.{os.urandom(6).hex()}.tmp")
    stream = _opened(draft, "xb", path)
    try:
        drafts.add(draft)
        with stream:
            if existing:
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
        drafts.discard(draft)


def _is_stream(path: Path) -> bool:
    # /dev/stdout may lead to a plain file, but replacing that would cut it off from the shell that holds it open.
    if re.fullmatch(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+", str(path)):
        return True
    try:
        return not stat.S_ISREG(path.stat().st_mode)
    except OSError:
        return False


def _opened(path: Path, mode: Literal["ab", "xb"], shown: object) -> BinaryIO:
    try:
        return path.open(mode)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):  # the machine's fault, and not the user's
            raise
        raise InputError(f"Cannot write {shown}: {error.strerror}. Choose another path.") from None
