"""Ctrl-C and SIGTERM end the command within a second, with exit code 130 or 143."""

import contextlib
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, NoReturn

from emcli.data.whole_file import drafts
from emcli.runtime.paths import sweep_scratch

_GRACE = 0.6  # seconds in which the command may tidy up after itself


class _Interrupted(BaseException):
    pass


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Python handles a signal only between its own instructions, so a thread stands by in case a kernel runs long."""
    heard: list[int] = []

    def interrupt(number: int, _: Any) -> None:
        heard.append(number)
        if len(heard) == 1:  # A second one must not cut the tidying short.
            raise _Interrupted

    signals = [signal.SIGINT, signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signals.append(signal.SIGHUP)
    listener, bell = socket.socketpair()
    bell.setblocking(False)
    signal.set_wakeup_fd(bell.detach(), warn_on_full_buffer=False)
    threading.Thread(target=_stand_by, args=(listener, signals), daemon=True).start()
    for number in signals:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        if heard:  # A library may have swallowed the exception, or turned it into another.
            _leave(heard[0])
        for number in signals:
            signal.signal(number, signal.SIG_DFL)


def _stand_by(listener: socket.socket, signals: list[signal.Signals]) -> None:
    while (number := listener.recv(1)[0]) not in signals:
        pass
    time.sleep(_GRACE)
    _leave(number)


def _leave(number: int) -> NoReturn:
    """At once: an ordinary exit would wait for every thread."""
    sweep_scratch()
    with contextlib.suppress(OSError):
        for draft in list(drafts):
            draft.unlink(missing_ok=True)
        if sys.stderr and sys.stderr.isatty():
            os.write(2, b"\x1b[?25h")  # The live table hides the cursor.
    os._exit(128 + number)
