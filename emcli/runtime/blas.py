"""BLAS runs on one thread in each of ours. Its own threads would fight those, and make sums depend on their number."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_starts_serial = False


def start_serial() -> None:
    """Before NumPy is loaded, this spares both the pool of threads and the search for the library that has it."""
    global _starts_serial
    os.environ.update(dict.fromkeys(_VARIABLES, "1"))
    _starts_serial = "numpy" not in sys.modules


def serial_blas() -> AbstractContextManager[Any]:
    """From now until the context ends."""
    if _starts_serial:
        return nullcontext()
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, user_api="blas")
