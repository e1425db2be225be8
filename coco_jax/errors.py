"""Errors that the command line reports in a line or two, without a traceback."""

import difflib
from collections.abc import Iterable


class UsageError(ValueError):
    """A mistake of the user's, found before anything is compiled or written."""


class RunError(RuntimeError):
    """A run that started and cannot go on."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> UsageError:
    """The error for a name that is not among `choices`, with the nearest one that is."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0)[0]
    message = f"Unknown {kind} {name!r}. Did you mean {by_lower_case[nearest]!r}?"
    if len(by_lower_case) <= 20:
        message += f" The choices are: {', '.join(by_lower_case.values())}."
    return UsageError(message)
