"""Any exception as one sentence for the user."""

import os

from emcli.errors import EmcliError


def describe(error: Exception) -> str:
    if isinstance(error, EmcliError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Try a smaller k, fewer --threads, or --memory."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"A fault in emcli ({error!r}). Please report it; EMCLI_TRACEBACK=1 shows where it happened."


def is_to_be_traced(error: Exception) -> bool:
    return bool(os.environ.get("EMCLI_TRACEBACK")) and not isinstance(error, EmcliError)
