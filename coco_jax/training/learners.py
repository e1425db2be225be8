"""The seed axis: every seed's learner on the device, working in the background."""

import functools
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from coco_jax.config import Config
from coco_jax.training import backend
from coco_jax.training.programs import Learner, Programs, Report
from coco_jax.training.schedule import Schedule, Segment
from coco_jax.training.streams import Role, stream
from coco_jax.types import Spec, Transition, Tree

Program = Callable[..., tuple[Learner, Any]]


def is_vmapped(device: Any) -> bool:
    """An accelerator takes all seeds in one program. A CPU is faster with one seed per core."""
    return bool(device.platform != "cpu")


class Learners:
    """Seeds learn in groups: one vmapped group of all, or each seed alone, on a thread per core.

    Building it traces the programs, and so finds faults of the settings, but compiles nothing.
    """

    def __init__(self, config: Config, spec: Spec, device: Any) -> None:
        self._config, self._device = config, device
        self._vmapped = is_vmapped(device)
        self._groups: list[Any] = [slice(None)] if self._vmapped else list(range(config.seeds))
        self._workers = ThreadPoolExecutor(min(len(self._groups), backend.cores()))
        self._gatherer = ThreadPoolExecutor(1)
        self._latest: list[Future[tuple[Learner, Report]]] = []
        self._compiled: dict[Any, Program] = {}

        programs, envs = Programs(config, spec), config.envs_per_seed
        self._traced: dict[Any, Any] = {
            "init": self._trace(programs.init, *self._part(self._init_arguments(), 0))
        }
        learner, _ = self._traced["init"].out_info
        for steps, updates in Schedule(config).shapes():
            chunk = self._part(spec.zeros(config.seeds, steps // envs, envs), 0)
            learn = functools.partial(programs.learn, updates=updates)
            self._traced[steps, updates] = self._trace(learn, learner, chunk, donate_argnums=0)
        reports = [traced.out_info[1] for traced in self._traced.values()]
        self.metric_names = sorted({name for report in reports for name in report.metrics})
        if config.round_period:
            self._traced["round"] = self._trace(programs.round, learner, donate_argnums=0)

    def start(self) -> Report:
        """Compiles every program that the run will call, and initialises the learners."""
        options = backend.compiler_options(self._device.platform, self._config.deterministic)
        lowered = [traced.lower() for traced in self._traced.values()]
        with ThreadPoolExecutor(backend.cores()) as compilers:
            compiled = compilers.map(lambda program: program.compile(options), lowered)
        self._compiled = dict(zip(self._traced, compiled, strict=True))
        arguments = self._init_arguments()
        self._latest = [
            self._workers.submit(self._compiled["init"], *self._part(arguments, group))
            for group in range(len(self._groups))
        ]
        return self._gather(self._latest)

    def learn(self, segment: Segment, chunk: Transition) -> Future[Report]:
        """Queues a chunk, [seed, tick, env]. The report has a seed axis, and is on the host."""
        self._latest = [
            self._workers.submit(self._advance, segment, previous, self._part(chunk, group))
            for group, previous in enumerate(self._latest)
        ]
        return self._gatherer.submit(self._gather, self._latest)

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)
        self._gatherer.shutdown(cancel_futures=True)
        self._latest = []

    def _init_arguments(self) -> Tree:
        config = self._config
        numbers = {k: np.full(config.seeds, v, np.float32) for k, v in config.numbers().items()}
        keys = [stream(seed, Role.LEARNING).generate_state(2) for seed in config.seed_numbers]
        return numbers, np.stack(keys)

    def _part(self, tree: Tree, group: int) -> Tree:
        return jax.tree.map(lambda x: x[self._groups[group]], tree)

    def _trace(self, program: Program, *arguments: Tree, **options: Any) -> Any:
        sharding = jax.sharding.SingleDeviceSharding(self._device)
        mapped = jax.vmap(program) if self._vmapped else program
        placed = jax.jit(mapped, in_shardings=sharding, out_shardings=sharding, **options)
        return placed.trace(*arguments)

    def _advance(self, segment: Segment, previous: Future[Any], chunk: Transition) -> Any:
        learner, report = self._compiled[segment.shape](previous.result()[0], chunk)
        if segment.ends_round:
            learner, view = self._compiled["round"](learner)
            report = report._replace(view=view)
        result = learner, report
        # An accelerator queues the next chunk while it works. A core does one thing at a time.
        return result if self._vmapped else jax.block_until_ready(result)

    def _gather(self, results: list[Future[tuple[Learner, Report]]]) -> Report:
        reports = jax.device_get([result.result()[1] for result in results])
        report = reports[0] if self._vmapped else jax.tree.map(lambda *x: np.stack(x), *reports)
        return report._replace(policy=jax.device_put(report.policy, backend.host()))
