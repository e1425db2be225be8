"""Errors that the command line reports in a line or two, without a traceback."""

import difflib
import traceback
from collections.abc import Iterable


class UsageError(ValueError):
    """A mistake of the user's, found before anything is compiled or written."""


class RunError(RuntimeError):
    """A run that started and cannot go on."""


class DivergedError(RunError):
    """A run all of whose seeds have turned NaN."""


def describe(error: BaseException) -> str:
    """An error from other people's code in one line, with the place that raised it."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename.endswith(".py")]
    elsewhere = frames[1:] and "importlib" not in frames[-1].filename
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if elsewhere else ""
    return f"{type(error).__name__}: {error}{place}"


def unknown(kind: str, name: str, choices: Iterable[str]) -> UsageError:
    """The error for a name that is not among `choices`, with the nearest one that is."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    message = f"Unknown {kind} {name!r}."
    for nearest in difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0):
        message += f" Did you mean {by_lower_case[nearest]!r}?"
    if 1 < len(by_lower_case) <= 25:
        message += f" The choices are: {', '.join(by_lower_case.values())}."
    return UsageError(message)
