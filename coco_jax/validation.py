"""Turns what users type, as flags or in Python, into valid settings."""

import ast
import contextlib
import dataclasses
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

MAX_UPDATES_PER_CHUNK = 10_000  # A chunk's random numbers are all drawn at once.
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


def checked(config: Config) -> Config:
    """`config` with every value parsed, once its settings are known to fit together."""
    if not isinstance(config, Config):
        raise UsageError(f"Expected the settings that coco_jax.preset returns, not {config!r}.")
    config = dataclasses.replace(config, **parse(vars(config)))
    for name in (config.grid or {}).keys() - traced_part(config.grid).keys():
        raise UsageError(f"A grid over {name} takes several runs. Pass it to coco_jax.study.")
    (_check_on_policy if config.on_policy else _check_off_policy)(config)
    if config.discrete:
        _check_discrete(config)
    return config


def _check_off_policy(config: Config) -> None:
    if config.policy.startswith("gaussian") or config.discrete:
        raise UsageError(f"policy={config.policy} is for on-policy updates. Use policy=squashed.")
    if config.policy == "deterministic" and config.entropy_term:
        raise UsageError("A deterministic policy has no entropy. Pass --noentropy_term.")
    if config.buffer_size < config.chunk_steps:
        raise UsageError(
            f"buffer_size={config.buffer_size} cannot hold one chunk. "
            f"The nearest valid value is {config.chunk_steps}; or lower chunk."
        )
    if config.chunk_steps * config.updates_per_step > MAX_UPDATES_PER_CHUNK:
        raise UsageError(
            f"A chunk of {config.chunk_steps} steps at updates_per_step={config.updates_per_step} "
            f"passes the limit of {MAX_UPDATES_PER_CHUNK} updates per chunk. Lower either."
        )


def _check_on_policy(config: Config) -> None:
    replays = config.discrete and config.replay_updates
    too_early = config.update_after is not None and config.update_after < config.random_steps
    mistakes = {
        "needs policy=gaussian or gaussian_linear": not (
            config.policy.startswith("gaussian") or config.discrete
        ),
        "has no replay for a weighting to weight": bool(config.weighting) and not replays,
        "has no updates_per_step. Set chunk, actor_steps or critic_steps": config.updates_per_step
        != 1,
        "cannot learn from random steps. Leave update_after unset": too_early,
        "needs a chunk of at least 2 steps": config.chunk_steps < 2,
    }
    for mistake in filter(mistakes.get, mistakes):
        raise UsageError(f"update={config.update} is on-policy, and {mistake}.")


def _check_discrete(config: Config) -> None:
    least_rows = 5 * config.envs_per_seed + config.chunk_steps  # A stack, and the next chunk.
    unfit = {"on_policiness", "accumulated_error"}.intersection(config.weighting)
    mistakes = {
        "need update=a2c": config.update != "a2c",
        "need at least one hidden layer": not config.hidden,
        "take no novelty bonus, and no normalise_obs": config.novelty or config.normalise_obs,
        f"cannot use the weighting {','.join(sorted(unfit))}": unfit,
        f"need a buffer_size of at least {least_rows}": config.buffer_size < least_rows,
    }
    for mistake in filter(mistakes.get, mistakes):
        raise UsageError(f"The agents for discrete actions {mistake}.")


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
