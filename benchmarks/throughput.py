"""Times whole training beside SBX, on the same task and settings, in one run.

  --algos=sac,coco  our algorithms to time
  --peers=sbx       or none
  --repeats=3       rounds over all contenders; the table gives the median and the range
  --timed_steps=2000  per seed, after 1,000 random steps

Any other flag of `coco-jax train` sets the work: --env=Ant-v4, --seeds=64, --hidden=512,512.
"""

import dataclasses
import functools
import importlib.util
import multiprocessing
import statistics
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import coco_jax
from benchmarks import limit, sbx_peer
from coco_jax import Config, UsageError, cli, envs, flags
from coco_jax.errors import unknown
from coco_jax.reporting import provenance
from coco_jax.training import backend

_OPTIONS = {"algos": "sac,coco", "peers": "sbx", "repeats": "3", "timed_steps": "2000"}
_RANDOM_STEPS = 1_000
_STEPS_PER_EVALUATION_EPISODE = Config.eval_every // Config.eval_episodes
_LIMIT = "arithmetic limit of SAC"


def main(arguments: Sequence[str]) -> None:
    if cli.wants_help(arguments):
        print(__doc__)
        return
    settings = flags.parse_settings(arguments, _OPTIONS)
    options = {name: settings.pop(name, default) for name, default in _OPTIONS.items()}
    repeats, timed_steps = (flags.count(name, options[name]) for name in ("repeats", "timed_steps"))
    work: dict[str, Any] = {
        "seeds": 10,
        "random_steps": _RANDOM_STEPS,
        "steps": _RANDOM_STEPS + timed_steps,
        "eval_episodes": max(timed_steps // _STEPS_PER_EVALUATION_EPISODE, 1),
    } | settings
    algos = [work.pop("algo")] if "algo" in work else options["algos"].split(",")
    ours = {algo: coco_jax.preset(algo, **work) for algo in algos}
    sac = coco_jax.preset("sac", **work)
    if sac.steps <= sac.random_steps:
        raise UsageError("Nothing to time: steps must be above random_steps.")
    flops = limit.update_flops(sac, envs.find(sac).spec) * sac.updates_per_step
    device = in_own_process(_describe_device, sac.device)

    contenders: dict[str, Callable[[], float]] = {}
    on_cpu = device.startswith("CPU")
    if on_cpu:
        contenders[_LIMIT] = lambda: in_own_process(limit.matmul_flops_per_second) / flops
    for algo, config in ours.items():
        name = f"coco-jax {algo}, {config.seeds} seeds"
        contenders[name] = functools.partial(in_own_process, steps_per_second, config)
    contenders |= _peers(options["peers"], sac, on_cpu)

    rounds = [{name: measure() for name, measure in contenders.items()} for _ in range(repeats)]
    versions = provenance.versions(("jax", "envpool", "sbx-rl"))
    print(f"{sac.env_name} on the {device};", ", ".join(f"{k} {v}" for k, v in versions.items()))
    print(f"One SAC step is {flops / 1e9:.3f} GFLOP.\n")
    print(table({name: [measured[name] for measured in rounds] for name in contenders}))


def table(rates: dict[str, list[float]]) -> str:
    """Markdown: each contender's median rate, and its ratios to the best peer and the limit."""
    medians = {name: statistics.median(values) for name, values in rates.items()}
    peer = max((rate for name, rate in medians.items() if name.startswith("SBX")), default=None)
    lines = ["| | Steps/s | Range | Over SBX's best | Of the limit |", "|---|---|---|---|---|"]
    for name, rate in medians.items():
        cells = [
            name,
            f"{rate:,.0f}",
            f"{min(rates[name]):,.0f} to {max(rates[name]):,.0f}",
            f"{rate / peer:.2f}" if peer else "",
            f"{rate / medians[_LIMIT]:.0%}" if _LIMIT in medians else "",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _peers(peers: str, config: Config, on_cpu: bool) -> dict[str, Callable[[], float]]:
    if peers == "none":
        return {}
    if peers != "sbx":
        raise unknown("peer", peers, ["sbx", "none"])
    if not importlib.util.find_spec("sbx"):
        raise UsageError('SBX is missing. Run `pip install ".[peers]"`, or pass --peers=none.')
    if config.updates_per_step != 1 or config.env_kwargs:
        raise UsageError("SBX is timed on plain tasks, at one update per step. Pass --peers=none.")
    many = min(config.seeds, backend.cores())
    run = functools.partial(sbx_peer.steps_per_second, config)
    return {
        "SBX sac, 1 process, its default schedule": lambda: run(1, 1, False),
        "SBX sac, 1 process, 50 updates every 50 steps": lambda: run(1, 50, False),
        f"SBX sac, {many} processes, its default schedule": lambda: run(many, 1, on_cpu),
        f"SBX sac, {many} processes, 50 updates every 50 steps": lambda: run(many, 50, on_cpu),
    }


def in_own_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls `function` in a fresh process, which gives the device back when it is done."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _describe_device(wanted: str) -> str:
    return backend.describe(backend.find_devices(wanted))


def steps_per_second(config: Config) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return coco_jax.train(dataclasses.replace(config, out=folder)).steps_per_second or 0


if __name__ == "__main__":
    cli.run(main)
