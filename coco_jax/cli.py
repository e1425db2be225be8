"""The `coco-jax` command."""

import inspect
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax

import coco_jax
from coco_jax import flags, studies, validation
from coco_jax.comparison import report
from coco_jax.errors import RunError, UsageError, unknown
from coco_jax.policies import commands
from coco_jax.studies import division, hosts
from coco_jax.training.checkpoints import storage

_HOSTS = ("coordinator", "hosts", "host")


def wants_help(arguments: Sequence[str]) -> bool:
    return not {"-h", "--help", "--helpfull"}.isdisjoint(arguments)


def train(arguments: Sequence[str], **defaults: Any) -> None:
    """Trains an algorithm on a task, many seeds at once. Flags override the algorithm's preset."""
    if wants_help(arguments):
        print(
            train.__doc__, flags.settings_help(full="--helpfull" in arguments, **defaults), sep="\n"
        )
        return
    settings = flags.parse_settings(arguments, _HOSTS, switches=["dry_run", "distributed"])
    in_grid = validation.parse_grid(settings.get("grid"))
    settings = {name: x for name, x in defaults.items() if name not in in_grid} | settings
    dry_run, distributed = settings.pop("dry_run", False), _join_hosts(settings)
    if distributed or division.is_study(settings):
        if dry_run:
            print(studies.run.describe(**settings))
            return
        study = coco_jax.study(**settings)
        if jax.process_index() == 0:
            print(study.table())
    elif dry_run:
        plan = coco_jax.plan(coco_jax.preset(**settings))
        print(plan.table())
        plan.check()
    else:
        print(coco_jax.train(coco_jax.preset(**settings)).table())


def _join_hosts(settings: dict[str, Any]) -> bool:
    """Takes the flags of several hosts out of `settings`, and joins them if there were any."""
    given = {name: settings.pop(name) for name in _HOSTS if name in settings}
    if not (settings.pop("distributed", False) or given):
        return False
    count = flags.count("hosts", given["hosts"]) if "hosts" in given else None
    index = flags.count("host", given["host"], low=0) if "host" in given else None
    division.programs(settings)  # A mistake should not wait for the other hosts.
    hosts.join(given.get("coordinator"), count, index)
    return True


COMMANDS: dict[str, Callable[[Sequence[str]], None]] = {
    "train": train,
    "report": report.command,
    "evaluate": commands.evaluate,
    "render": commands.render,
    "export": commands.export,
}


def run(command: Callable[[Sequence[str]], None]) -> None:
    """Runs `command` on the process's arguments. Foreseen errors end it without a traceback."""
    sys.path.append(str(Path.cwd()))  # For the user's own modules, as under `python -m`.
    storage.hush_late_writes()
    try:
        command(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # As under `| head`. Python would flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (UsageError, RunError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)


def _dispatch(arguments: Sequence[str]) -> None:
    if not arguments or wants_help(arguments[:1]):
        print("Usage: coco-jax COMMAND [--flag=value ...]. Each command has its own --help.\n")
        for name, command in COMMANDS.items():
            print(f"  {name:<9} {str(command.__doc__).split('.')[0]}")
    elif arguments[0] not in COMMANDS:
        raise unknown("command", arguments[0], COMMANDS)
    elif wants_help(arguments) and arguments[0] != "train":
        print(inspect.getdoc(COMMANDS[arguments[0]]))
    else:
        COMMANDS[arguments[0]](arguments[1:])


def main() -> None:
    run(_dispatch)
