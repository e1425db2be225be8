"""Finds the plug-in that a setting names."""

from collections.abc import Callable, Mapping
from typing import Any

from coco_jax.config import Part
from coco_jax.errors import unknown


def resolve(kind: str, part: Part, built_in: Mapping[str, Callable[..., Any]]) -> Any:
    """The function that `part` is or names."""
    if callable(part):
        return part
    if part not in built_in:
        raise unknown(kind, part, built_in)
    return built_in[part]


def name_of(part: Part) -> str:
    """How a part is written in the run folder."""
    if isinstance(part, str):
        return part
    named = part if hasattr(part, "__qualname__") else type(part)
    return f"{named.__module__}:{named.__qualname__}"
