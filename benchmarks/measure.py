"""Times our own training in fresh processes: its start, its rate, its parts and its limits."""

import collections
import contextlib
import dataclasses
import multiprocessing
import resource
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any
from unittest import mock

import jax
import numpy as np

import coco_jax
from coco_jax import Config, envs
from coco_jax.training import backend, collector, evaluation, loop, monitor
from coco_jax.training.learners import Learners, needed
from coco_jax.training.programs import Programs
from coco_jax.training.schedule import Schedule

RANDOM_STEPS = 1_000
_SECONDS_PER_LIMIT = 2


def in_own_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls `function` in a fresh process, which gives the device back when it is done."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def steps_per_second(config: Config) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return coco_jax.train(dataclasses.replace(config, out=folder)).steps_per_second or 0


def measure(config: Config, seconds: float, trace: str | None = None) -> dict[str, Any]:
    """Starts a run with an empty cache, then times about `seconds` of one with a warm cache."""
    with tempfile.TemporaryDirectory() as cache:
        cold = in_own_process(_cold, config, cache, time.time())
        rate = 1 / (1 / cold["update_only"] + 1 / cold["simulator_only"])
        timed = _cut(
            config, chunks=max(round(seconds * rate / config.size / config.chunk_steps), 2)
        )
        warm = in_own_process(_warm, timed, cache, time.time(), trace)
    rate = warm["steps_per_second"]
    warm["time"] |= {
        "update": rate / cold["update_only"],
        "transfer": rate / cold.pop("transfer_only"),
    }
    return cold | warm


def _cut(config: Config, chunks: int) -> Config:
    """A run of so many chunks of updates, with the whole run's share of evaluation."""
    first = next(segment for segment in Schedule(config).after(0) if segment.updates).start
    steps = chunks * config.chunk_steps
    episodes = min(
        max(round(config.eval_episodes * steps / config.eval_every), 1), config.eval_episodes
    )
    return dataclasses.replace(config, steps=first + steps, eval_episodes=episodes)


@contextlib.contextmanager
def _as_the_whole_run(cache: str) -> Iterator[list[float]]:
    """Buffers get their full size. Gives a list that gets the time of each chunk with updates."""
    jax.config.update("jax_compilation_cache_dir", cache)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    times, before = [], monitor.Monitor.before_learning

    def note(self: Any, segment: Any) -> None:
        times.extend([time.time()] * bool(segment.updates))
        before(self, segment)

    with (
        mock.patch.object(Config, "rows", lambda _, size: size),
        mock.patch.object(monitor.Monitor, "before_learning", note),
    ):
        yield times


def _cold(config: Config, cache: str, launched: float) -> dict[str, float]:
    config = dataclasses.replace(config, random_steps=min(config.random_steps, RANDOM_STEPS))
    with _as_the_whole_run(cache) as times:
        steps_per_second(_cut(config, chunks=1))
        return {"cold_start": times[0] - launched} | limits(config)


def limits(config: Config) -> dict[str, float]:
    """The steps a second of the simulator, of the updates and of the transfers, each alone."""
    config = _cut(config, chunks=1)
    task = envs.find(config)
    devices = needed(backend.find_devices(config.device), config.size)
    *_, segment = Schedule(config).after(0)
    with contextlib.closing(Learners(Programs(config, task.spec), devices)) as learners:
        policy = learners.start().policy
        with contextlib.closing(collector.Collector(config, task, policy)) as source:
            chunk, _ = source.collect(policy, segment)
        queue = collections.deque([learners.learn(segment, chunk)])

        def learn() -> None:
            queue.append(learners.learn(segment, chunk))
            queue.popleft().result()

        learn()
        updates = _calls_per_second(learn)
        queue.pop().result()
    transfers = _calls_per_second(
        lambda: jax.device_get(jax.device_put((chunk, policy), devices[0])[1])
    )
    steps = config.size * config.chunk_steps
    return {
        "simulator_only": simulator_rate(config),
        "update_only": updates * steps,
        "transfer_only": transfers * steps,
    }


def simulator_rate(config: Config, seconds: float = _SECONDS_PER_LIMIT) -> float:
    task, count = envs.find(config), config.size * config.envs_per_seed
    rng, shape = np.random.default_rng(0), (count, task.spec.action_size)
    with contextlib.closing(task.make(count, backend.cores())) as pool:
        pool.reset(range(count))
        return count * _calls_per_second(lambda: pool.step(rng.uniform(-1, 1, shape)), seconds)


def _calls_per_second(function: Callable[[], object], least: float = _SECONDS_PER_LIMIT) -> float:
    calls, began = 0, time.perf_counter()
    while (seconds := time.perf_counter() - began) < least or calls < 2:
        function()
        calls += 1
    return calls / seconds


def _warm(config: Config, cache: str, launched: float, trace: str | None) -> dict[str, Any]:
    spent: dict[str, float] = collections.defaultdict(float)
    main, compile_act = threading.current_thread(), collector.compile_act

    def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            counts = times and (threading.current_thread() is main) != (name == "evaluation")
            began, result = time.perf_counter(), function(*arguments, **keywords)
            spent[name] += time.perf_counter() - began if counts else 0
            return result

        return call

    with _as_the_whole_run(cache) as times, contextlib.ExitStack() as stack:
        with contextlib.closing(envs.find(config).make(1, 1)) as pool:
            simulator = type(pool)
        for name, (owner, method) in {
            "simulator": (simulator, "step"),
            "waiting": (loop.Loop, "_wait_until"),
            "evaluation": (evaluation.Evaluator, "_evaluate"),
        }.items():
            stack.enter_context(
                mock.patch.object(owner, method, timed(name, getattr(owner, method)))
            )
        stack.enter_context(
            mock.patch.object(collector, "compile_act", lambda *x: timed("acting", compile_act(*x)))
        )
        if trace:
            backend.find_devices(config.device)
            stack.enter_context(jax.profiler.trace(trace))
        rate = steps_per_second(config)
    seconds = len(times) * config.chunk_steps * config.size / rate
    on_device = backend.find_devices(config.device)[0].memory_stats() or {}
    return {
        "steps_per_second": rate,
        "timed_seconds": seconds,
        "warm_start": times[0] - launched,
        "time": {
            name: spent[name] / seconds for name in ("simulator", "acting", "waiting", "evaluation")
        },
        "host_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
        "device_gb": on_device.get("peak_bytes_in_use", 0) / 1e9,
    }
