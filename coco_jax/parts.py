"""Finds the plug-in or task that a setting names, in the package or in the user's own code."""

import importlib
from collections.abc import Callable, Mapping
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any

from coco_jax.config import Part
from coco_jax.errors import UsageError, describe, unknown


def resolve(kind: str, part: Part, built_in: Mapping[str, Callable[..., Any]]) -> Any:
    """The function that `part` is or names."""
    if callable(part):
        return part
    module, name = split(part)
    choices = {k: f for k, f in vars(module).items() if callable(f)} if module else built_in
    if name not in choices:
        raise unknown(kind, name, choices)
    return choices[name]


def split(part: str) -> tuple[ModuleType | None, str]:
    """The imported module and the name in `module:name`, or in `folder/module.py:name`."""
    path, colon, name = part.rpartition(":")
    if not colon:
        return None, name
    try:
        return importlib.import_module(".".join(PurePath(path.removesuffix(".py")).parts)), name
    except Exception as error:
        raise UsageError(
            f"Cannot import {path!r}: {describe(error)}\n"
            "It must be installed, or lie in the current folder or on PYTHONPATH."
        ) from error


def source(part: str) -> bytes:
    """The text of the module that `part` names, if it names one."""
    file = getattr(split(part)[0], "__file__", None)
    return Path(file).read_bytes() if file else b""


def name_of(value: Any) -> str:
    """How a function, or another object that JSON cannot hold, is written in the run folder."""
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}:{value.__qualname__}"
    return name_of(type(value)) if type(value).__repr__ is object.__repr__ else repr(value)
