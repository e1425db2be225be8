"""Turns what users type, as flags or in Python, into valid settings."""

import ast
import contextlib
import functools
import json
import math
import numbers
import operator
import os
import typing
from collections.abc import Iterable, Mapping
from types import NoneType
from typing import Any, Literal

import numpy as np

from coco_jax.config import ABOUT, INCIDENTAL, About, Config, Grid, Part, spelled
from coco_jax.errors import UsageError, unknown

MAX_POINTS = 10_000

_TYPES = typing.get_type_hints(Config)
_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def parse(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Each setting in its field's type, or a `UsageError` that names the first bad one."""
    for name in settings:
        if name not in ABOUT:
            raise unknown("setting", name, ABOUT)
    return {name: _convert(name, value, _TYPES[name]) for name, value in settings.items()}


def parse_grid(value: Any) -> Grid:
    return _convert("grid", value, _TYPES["grid"]) or {}


def traced_part(grid: Grid | None) -> Grid:
    """The settings of `grid` that can vary within one compiled program."""
    return {name: x for name, x in (grid or {}).items() if ABOUT[name].traced and None not in x}


def listed(value: Any) -> list[Any]:
    """The items of a sequence, or of text like `a,b` or `[64,64],[256]`, or the one value."""
    if not isinstance(value, str):
        several = isinstance(value, Iterable) and not isinstance(value, Mapping)
        return list(value) if several else [value]
    items, depth = [""], 0
    for character in value:
        depth += (character in "[({") - (character in "])}")
        if character == "," and not depth:
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items if item.strip()]


def _grid(value: Any) -> Grid | None:
    """A mapping, or `name=v1,v2` once or several times. Its settings are put in a fixed order."""
    texts = [value] if isinstance(value, str) else listed(value)
    typed = (str(text).partition("=")[::2] for text in texts)
    grid: Grid = {}
    for name, given in value.items() if isinstance(value, Mapping) else typed:
        if name not in ABOUT:
            raise unknown("setting in the grid:", str(name), ABOUT)
        if name in INCIDENTAL:
            raise UsageError(f"A grid cannot vary {name}: it does not change what is learned.")
        if name in grid:
            raise UsageError(f"The grid has {name} twice. List its values once: {name}=v1,v2.")
        values = tuple(_convert(name, item, _TYPES[name]) for item in listed(given))
        if not values or len({spelled({name: x}) for x in values}) < len(values):
            raise UsageError(f"The grid needs distinct values for {name}, as in {name}=v1,v2.")
        grid[name] = values
    if math.prod(map(len, grid.values())) > MAX_POINTS:
        raise UsageError(f"The grid passes the limit of {MAX_POINTS:,} combinations.")
    return {name: grid[name] for name in ABOUT if name in grid} or None


def _convert(name: str, value: Any, kind: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if NoneType in arguments:
        others = functools.reduce(operator.or_, (x for x in arguments if x is not NoneType))
        return None if str(value).lower() == "none" else _convert(name, value, others)
    if kind == Grid:
        return _grid(value)
    if origin is dict:
        return _keywords(name, value)
    if origin is tuple:
        return tuple(_convert(name, item, arguments[0]) for item in _items(value))
    if origin is Literal:
        if value not in arguments:
            raise unknown(name, str(value), arguments)
        return value
    if kind is bool:
        if str(value).lower() not in _TRUTH:
            raise UsageError(f"{name} must be true or false, not {value!r}.")
        return _TRUTH[str(value).lower()]
    if kind in (int, float):
        return number(name, value, kind, ABOUT[name])
    if kind == Part and callable(value):
        return value
    if not isinstance(value, str | os.PathLike) or not str(value).strip():
        raise UsageError(f"{name} must be a name, not {value!r}.")
    return os.fspath(value)


def _items(value: Any) -> Iterable[Any]:
    """The items of a sequence, of `256,256`, or of Python's spelling of a list."""
    if value is None or (isinstance(value, str) and value.lower() == "none"):
        return ()
    if isinstance(value, str):
        return filter(None, (item.strip(" '\"") for item in value.strip(" []()").split(",")))
    return value if isinstance(value, Iterable) else (value,)


def _keywords(name: str, value: Any) -> dict[str, Any] | None:
    """A mapping, or one written as JSON or in Python's spelling."""
    for read in (json.loads, ast.literal_eval):
        if isinstance(value, str):
            with contextlib.suppress(ValueError, SyntaxError, TypeError):
                value = read(value)
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        example = f"--{name}='{{\"g\": 9.8}}'"
        raise UsageError(f"{name} must map names to values, as in {example}, not {value!r}.")
    return dict(value) or None


def number(name: str, value: Any, kind: type, about: About) -> float:
    """`value` as an int or a float within the range that `about` gives."""
    try:
        parsed = float(value)
    except (TypeError, ValueError, OverflowError):
        parsed = math.nan
    if isinstance(value, bool) or not abs(parsed) <= _FLOAT32_MAX:
        raise UsageError(f"{name} must be a finite number, such as 1000 or 1e3, not {value!r}.")
    if kind is int and not parsed.is_integer():
        nearest = max(round(parsed), about.low or 0)
        raise UsageError(f"{name} must be a whole number, not {value}. The nearest is {nearest}.")
    exact = isinstance(value, numbers.Integral) or str(value).isdecimal()
    return _within(name, kind(value if exact else parsed), about)


def _within(name: str, value: float, about: About) -> float:
    if about.above is not None and value <= about.above:
        raise UsageError(f"{name} must be above {about.above}, not {value}.")
    if about.low is not None and value < about.low:
        raise UsageError(f"{name} must be at least {about.low}, not {value}.")
    if about.high is not None and value > about.high:
        raise UsageError(f"{name} must be at most {about.high}, not {value}.")
    return value
