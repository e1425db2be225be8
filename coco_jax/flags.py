"""The settings as flat absl flags, and their help."""

import dataclasses
import itertools
import typing
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from absl import flags

from coco_jax import validation
from coco_jax.config import ABOUT, RUN, SPEED, About, Config
from coco_jax.errors import UsageError, unknown
from coco_jax.presets import ALGORITHMS, preset

_TYPES = typing.get_type_hints(Config)
_REPEATABLE = ("grid", "target")


def parse(
    arguments: Sequence[str],
    values: Iterable[str],
    switches: Iterable[str] = (),
    positional: str | None = None,
) -> dict[str, Any]:
    """The flags that were given, as text. One given twice has its last value, unless it repeats.

    A `positional` whose name ends in `...` takes a list of arguments.
    """
    known = flags.FlagValues()  # Not absl's global set, which belongs to the user's program.
    for name in values:
        define: Any = flags.DEFINE_multi_string if name in _REPEATABLE else flags.DEFINE_string
        define(name, None, name, flag_values=known)
    for name in switches:
        flags.DEFINE_bool(name, None, name, flag_values=known)
    try:
        _, *rest = known(["coco-jax", *arguments])
    except flags.UnrecognizedFlagError as error:
        raise unknown("flag", f"--{error.flagname}", [f"--{name}" for name in known]) from None
    except flags.Error as error:
        raise UsageError(str(error)) from None
    given = {name: known[name].value for name in known if known[name].present}
    if positional:
        if not rest:
            raise UsageError(f"The argument {positional} is missing. See --help.")
        given[positional], rest = (rest, []) if positional.endswith("...") else (rest[0], rest[1:])
    if rest:
        raise UsageError(f"Unexpected argument {rest[0]!r}. Write each flag as --name=value.")
    return given


def parse_settings(
    arguments: Sequence[str], values: Iterable[str] = (), switches: Iterable[str] = ()
) -> dict[str, Any]:
    """The flags of `Config`, and some more."""
    truths = [name for name, kind in _TYPES.items() if kind in (bool, bool | None)]
    unset = {f"--{name}=None" for name in truths if _TYPES[name] is not bool}  # absl refuses it.
    arguments = [argument for argument in arguments if argument not in unset]
    return parse(arguments, [*(ABOUT.keys() - truths), *values], [*truths, *switches])


def count(name: str, text: str, low: int = 1) -> int:
    """The value of a flag that is not a setting, and must be a whole number."""
    return int(validation.number(name, text, int, About("", "", low=low)))


def settings_help(full: bool, **settings: Any) -> str:
    """The settings by group, with their defaults. The short form only names the algorithms'."""
    defaults = dataclasses.asdict(preset(**settings))
    lines = []
    for group, members in itertools.groupby(ABOUT, key=lambda name: ABOUT[name].group):
        if not (full or group in (RUN, SPEED)):
            continue
        lines.append(f"\n{group}:")
        for name in members:
            default, choices = defaults[name], _choices(name)
            shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
            among = f" ({', '.join(choices)})" if choices else ""
            lines.append(f"  {f'--{name}={shown}':<25}  {ABOUT[name].help}{among}")
    if not full:
        lines.append(
            "\n--dry_run prints the settings, device, memory and disk, and trains nothing."
        )
        lines.append("--distributed shares the seeds among a cluster job's hosts.")
        lines.append("--helpfull adds the algorithms' settings: --learning_rate, --gamma, ...")
    return "\n".join(lines)


def _choices(name: str) -> Sequence[str]:
    if name == "algo":
        return ALGORITHMS
    return typing.get_args(_TYPES[name]) if typing.get_origin(_TYPES[name]) is Literal else ()
