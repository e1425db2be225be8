"""The commands that use a run's policies."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from coco_jax import flags
from coco_jax.config import spelled
from coco_jax.errors import UsageError
from coco_jax.policies import export as exporting
from coco_jax.policies import play, stored, video
from coco_jax.reporting.identity import file_name

_TASK = ("env", "env_kwargs", "eval_actions")


def evaluate(arguments: Sequence[str]) -> None:
    """Plays a run's policies on fresh episodes.

    coco-jax evaluate RUN [--seed=N] [--at=last|best] [--episodes=10] [--env=ID] [--env_kwargs=..]

    Without --seed it plays every seed. --env names another task with the same spaces.
    --eval_actions=mean|sampled acts otherwise than the run's evaluation did.
    In a grid, --grid=name=value chooses among the policies, here and for render and export.
    """
    policies, options = _policies(arguments, ("episodes", *_TASK), every_seed=True)
    options["eval_episodes"] = flags.count("episodes", options.pop("episodes", "10"))
    _, returns, lengths = play.evaluate(policies, **options)
    returns[[np.isnan(policy.eval_return) for policy in policies]] = np.nan
    print(f"{'seed':>6} {'step':>11} {'return':>10} {'deviation':>10} {'length':>8}")
    for policy, its, length in zip(policies, returns, lengths, strict=True):
        scores = f"{its.mean():10.1f} {its.std():10.1f} {length.mean():8.1f}"
        note = f"  {spelled(policy.point)}".rstrip() + "  diverged" * bool(np.isnan(its[0]))
        print(f"{policy.seed:>6} {policy.step:>11,} {scores}{note}")
    if len(policies) > 1 and policies[0].point == policies[-1].point:
        print(f"{'mean':>6} {'':>11} {returns.mean():10.1f}")


def render(arguments: Sequence[str]) -> None:
    """Films one episode of a policy, without a display.

    coco-jax render RUN [--seed=N] [--at=last|best] [--out=FILE.gif|FILE.mp4] [--steps=1000]
                    [--stride=2] [--env=ID] [--env_kwargs=..]

    It films at most --steps steps, and one in --stride of them, at 25 frames a second.
    """
    (policy,), options = _policies(arguments, ("out", "steps", "stride", *_TASK))
    steps = flags.count("steps", options.pop("steps", "1000"))
    stride = flags.count("stride", options.pop("stride", "2"))
    with _writing(options.pop("out"), video.SUFFIXES) as draft:
        video.film(stored.sound(policy), draft, steps, stride, **options)


def export(arguments: Sequence[str]) -> None:
    """Writes a policy as an ONNX model, or as a JAX export.

    coco-jax export RUN [--seed=N] [--at=last|best] [--out=FILE.onnx|FILE.jax]
    """
    (policy,), options = _policies(arguments, ("out",))
    with _writing(options["out"], exporting.FORMATS) as draft:
        draft.write_bytes(exporting.FORMATS[draft.suffix](stored.sound(policy)))


def _policies(
    arguments: Sequence[str], names: Sequence[str], every_seed: bool = False
) -> tuple[list[stored.Policy], dict[str, Any]]:
    """The policies that the arguments name, and the other flags. `out` defaults to the folder."""
    options = flags.parse(arguments, ("seed", "at", "grid", *names), positional="RUN")
    folder, seed = Path(options.pop("RUN")).expanduser(), options.pop("seed", None)
    seed = flags.count("seed", seed, low=0) if seed else None
    policies = stored.load_policies(
        folder, seed, options.pop("at", "last"), options.pop("grid", None)
    )
    policies = policies if every_seed else [stored.first(policies)]
    if "out" in names:
        out = options.get("out")
        (policy,) = policies
        stem = file_name(f"{spelled(policy.point)} seed{policy.seed}-step{policy.step}".strip())
        stem = stem.replace(".", "_")  # Or the rest would pass for a suffix.
        options["out"] = Path(out).expanduser() if out else folder / stem
    return policies, options


@contextlib.contextmanager
def _writing(path: Path, suffixes: Iterable[str]) -> Iterator[Path]:
    """A draft that becomes `path` once it is whole. With no suffix, that is the first of them."""
    suffixes = list(suffixes)
    path = path if path.suffix else path.with_suffix(suffixes[0])
    if path.suffix.lower() not in suffixes:
        raise UsageError(f"--out must end in {' or '.join(suffixes)}, not {path.suffix}.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, f"draft{path.suffix.lower()}")
            yield draft
            draft.replace(path)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror or error}.") from error
    print(f"Wrote {path}")
