"""Times whole training beside SBX and Stable-Baselines3, on the same work, in one run.

  --algo=sac,coco       or `all`, for continuous actions
  --env=HalfCheetah-v4  one or several
  --seeds=1,10
  --full                four tasks, and 1, 10, 64 and 256 seeds as far as memory allows
  --peers=sbx,sb3       or none
  --schedules=50        each n has off-policy peers make n updates every n steps
  --nostrict            leaves out our own --chunk=1
  --seconds=10          about how long each measurement trains
  --repeats=1           rounds over all of them; each row is then its median one
  --out=runs/benchmark  for result.json, result.md and result.png
  --trace=FOLDER        writes a profiler trace of each of our runs, which slows them
  --compare=A.json,B.json  compares two results, and times nothing

Any other flag of `coco-jax train` sets the work: --hidden=512,512, --precision=bfloat16.
"""

import dataclasses
import importlib.util
import itertools
import json
import platform
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import coco_jax
from benchmarks import limit, measure, peers, results
from coco_jax import Config, UsageError, cli, envs, flags, presets
from coco_jax.errors import unknown
from coco_jax.reporting import files, progress, provenance
from coco_jax.training import backend
from coco_jax.validation import listed

_DEFAULTS = {
    "algo": "sac,coco",
    "env": Config.env,
    "seeds": "1,10",
    "peers": "sbx,sb3",
    "schedules": "50",
    "seconds": "10",
    "repeats": "1",
    "out": "runs/benchmark",
    "trace": None,
    "compare": None,
    "strict": True,
}
_FULL = {"env": "Hopper-v4,HalfCheetah-v4,Ant-v4,Humanoid-v4", "seeds": "1,10,64,256"}
_LIBRARIES = ("jax", "envpool", "sbx-rl", "stable-baselines3", "torch")


def main(arguments: Sequence[str]) -> None:
    if cli.wants_help(arguments):
        print(__doc__)
        return
    own = ("peers", "schedules", "seconds", "repeats", "trace", "compare")
    work = flags.parse_settings(arguments, own, switches=["full", "strict"])
    defaults = _DEFAULTS | (_FULL if work.pop("full", False) else {})
    options = {name: work.pop(name, default) for name, default in defaults.items()}
    if options["compare"]:
        print(results.compare(*_read_two(options["compare"])))
        return
    configs, out = list(_configs(options, work)), Path(options["out"]).expanduser()
    options |= {name: flags.count(name, options[name]) for name in ("seconds", "repeats")}
    options["peers"] = _installed(options["peers"])
    options["schedules"] = [flags.count("schedules", x) for x in listed(options["schedules"])]
    out.mkdir(parents=True, exist_ok=True)

    result = measure.in_own_process(_machine, configs[0].device) | {"settings": work}
    result |= {"rows": [], "skipped": []}
    rows, on_cpu = [], result["device"].startswith("CPU")
    rounds = (_rows(configs, options, on_cpu, result["skipped"]) for _ in range(options["repeats"]))
    for row in itertools.chain(*rounds):
        rows.append(row)
        result["rows"] = results.medians(rows)
        progress.say(f"{row['library']} {row['algo']}: {row['steps_per_second']:,.0f} steps/s")
        files.replace_json(out / "result.json", result)
    if not result["rows"]:
        raise UsageError(f"Nothing could be timed. {result['skipped'][0]}")
    files.replace_json(out / "result.json", result)
    files.replace(out / "result.md", results.markdown(result).encode())
    files.replace(out / "result.png", results.plot(result))
    print(results.markdown(result), f"Results are in {out}", sep="\n")


def _configs(options: dict[str, Any], work: dict[str, Any]) -> Iterator[Config]:
    algos = list(presets.PRESETS) if options["algo"] == "all" else listed(options["algo"])
    counts = listed(options["seeds"])
    for env, algo, seeds in itertools.product(listed(options["env"]), algos, counts):
        config = coco_jax.preset(algo, env=env, seeds=seeds, **work)
        envs.find(config)
        short: Any = {
            "random_steps": min(config.random_steps, measure.RANDOM_STEPS),
            "steps": 10**9,
        }
        if config.update == "ppo":  # It takes all of its steps, as the peers' does.
            short["kl_limit"] = 1e9
        config = coco_jax.preset(algo, env=env, seeds=seeds, **short | work)
        yield config
        if options["strict"] and not config.on_policy and (algo, seeds) == (algos[0], counts[-1]):
            yield dataclasses.replace(config, chunk=1)


def _rows(
    configs: list[Config], options: dict[str, Any], on_cpu: bool, skipped: list[str]
) -> Iterator[dict[str, Any]]:
    timed: set[Any] = set()
    for config in configs:
        # Algorithms that add to one peer's algorithm are set against it, if its sizes are theirs.
        work = (
            f"{peers.counterpart('sb3', config)} {config.env} {config.batch_size} {config.hidden}"
        )
        row = {"algo": config.algo, "env": config.env, "work": work}
        try:
            ours = measure.measure(config, options["seconds"], options["trace"])
        except UsageError as error:
            skipped.append(f"{config.algo} on {config.env}, {config.seeds} seeds: {error}")
            continue
        if on_cpu and config.algo == "sac":
            flops = limit.update_flops(config, envs.find(config).spec) * config.updates_per_step
            ours["arithmetic_limit"] = measure.in_own_process(limit.matmul_flops_per_second) / flops
        how = "chunk=1" * (config.chunk == 1)
        yield row | {"library": results.OURS, "seeds": config.seeds, "how": how} | ours

        counts = sorted({1, min(config.seeds, backend.cores())})
        schedules = [config.chunk] if config.on_policy else options["schedules"]
        for peer, count, every in itertools.product(options["peers"], counts, schedules):
            algo = peers.counterpart(peer, config)
            if algo and (peer, work, count, every) not in timed:
                timed.add((peer, work, count, every))
                rate = peers.steps_per_second(
                    peer, config, count, every, on_cpu, options["seconds"]
                )
                how = "" if config.on_policy else f"{every} updates every {every} steps"
                yield row | {
                    "library": peer,
                    "algo": algo,
                    "seeds": count,
                    "how": how,
                    "steps_per_second": rate,
                }


def _installed(names: str) -> list[str]:
    wanted = [] if names == "none" else listed(names)
    for name in wanted:
        if name not in peers.MODULES:
            raise unknown("peer", name, [*peers.MODULES, "none"])
        if not importlib.util.find_spec(peers.MODULES[name]):
            raise UsageError(
                f'{name} is missing. Run `pip install ".[peers]"`, or pass --peers=none.'
            )
    return wanted


def _machine(device: str) -> dict[str, Any]:
    facts = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    model = re.findall(r"model name\s*: (.*)", facts) or [platform.machine()]
    vectors = ", AVX-512" if "avx512f" in facts else ", AVX2" * ("avx2" in facts)
    described = backend.describe(backend.find_devices(device))
    processor = f"{backend.cores()} cores of {model[0]}{vectors}"
    return {
        "device": described,
        "processor": processor,
        "versions": provenance.versions(_LIBRARIES),
    }


def _read_two(paths: str) -> list[dict[str, Any]]:
    try:
        first, second = (json.loads(Path(path).expanduser().read_bytes()) for path in listed(paths))
        return [{name: x[name] for name in ("device", "rows")} for x in (first, second)]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise UsageError(f"--compare takes two of this benchmark's result.json: {error}") from None


if __name__ == "__main__":
    cli.run(main)
