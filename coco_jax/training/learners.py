"""The seed axis: every seed's learner on the device, working in the background."""

import functools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec, SingleDeviceSharding

from coco_jax.training import backend
from coco_jax.training.programs import Learner, Programs, Report
from coco_jax.training.schedule import Schedule, Segment
from coco_jax.training.streams import Role, stream
from coco_jax.types import Transition, Tree

Program = Callable[..., tuple[Learner, Any]]


def is_vmapped(devices: Sequence[Any]) -> bool:
    """Accelerators take all seeds in one program. A lone CPU is faster with one seed per core."""
    return bool(devices[0].platform != "cpu" or len(devices) > 1)


def needed(devices: Sequence[Any], seeds: int) -> Sequence[Any]:
    """The fewest of `devices` on which no device has more seeds than it would on all of them."""
    return devices[: math.ceil(seeds / math.ceil(seeds / len(devices)))]


class Learners:
    """Seeds learn in groups: one vmapped group of all, or each seed alone, on a thread per core.

    The vmapped group is sharded over the devices, and filled up with copies of its first seeds.
    Building it traces the programs, and so finds faults of the settings, but compiles nothing.
    """

    def __init__(self, programs: Programs, devices: Sequence[Any]) -> None:
        config = programs.config
        self._config, self._programs = config, programs
        self.shapes = programs.shapes[0]  # Of one seed's learner.
        self._vmapped, self._mesh = is_vmapped(devices), Mesh(np.array(devices), "seed")
        spare = -config.size % len(devices)
        # A slice, where it will do, spares each chunk a copy.
        filled = np.arange(config.size + spare) % config.size if spare else slice(None)
        self._groups: list[Any] = [filled] if self._vmapped else list(range(config.size))
        self._indices = range(len(self._groups))
        self._workers = ThreadPoolExecutor(min(len(self._groups), backend.cores()))
        self._gatherer = ThreadPoolExecutor(1)
        self._latest: list[Future[tuple[Learner, Any]]] = []
        self._compiled: dict[Any, Program] = {}

        self._options = backend.compiler_options(
            devices[0].platform, config.deterministic, config.size
        )
        self._jitted: dict[Callable[..., Any], Any] = {}

        arguments = self._part(self._init_arguments(), 0)
        self._traced: dict[Any, Any] = {"init": self._trace(programs.init, *arguments)}
        learner, _ = self._traced["init"].out_info
        shapes = Schedule(config).shapes()
        self._traced |= {shape: self._trace_learn(*shape) for shape in shapes}
        # A run that ends before its first update may be extended, and so needs the same columns.
        steps, updates = max(shapes, key=lambda shape: shape[1])
        learning = self._traced[steps, updates] if updates else self._trace_learn(steps, 1)
        self.metric_names = sorted(learning.out_info[1].metrics)
        if config.round_period:
            self._traced["round"] = self._trace(programs.round, learner, donate_argnums=0)

    def start(self) -> Report:
        """Compiles every program that the run will call, and initialises the learners."""
        lowered = [traced.lower() for traced in self._traced.values()]
        with ThreadPoolExecutor(backend.cores()) as compilers:
            compiled = compilers.map(lambda program: program.compile(self._options), lowered)
        self._compiled = dict(zip(self._traced, compiled, strict=True))
        arguments = self._init_arguments()
        self._latest = [
            self._workers.submit(self._compiled["init"], *self._part(arguments, group))
            for group in self._indices
        ]
        return self._gather(self._latest)

    def learn(self, segment: Segment, chunk: Transition) -> Future[Report]:
        """Queues a chunk, [seed, tick, env]. The report has a seed axis, and is on the host."""
        if segment.shape not in self._compiled:  # The rest of a chunk, when a run is extended.
            lowered = self._trace_learn(*segment.shape).lower()
            self._compiled[segment.shape] = lowered.compile(self._options)
        self._latest = [
            self._workers.submit(self._advance, segment, previous, self._part(chunk, group))
            for group, previous in enumerate(self._latest)
        ]
        return self._gatherer.submit(self._gather, self._latest)

    def read(self, function: Callable[..., Tree], *arguments: Tree) -> Tree:
        """`function(learner, *arguments)` of each idle seed. Both sides have a seed axis."""
        return self._stacked([self._call(function, group, arguments) for group in self._indices])

    def change(self, function: Callable[..., Learner], *arguments: Tree) -> None:
        """Replaces each idle learner by `function(learner, *arguments)`, in place."""
        for group in self._indices:
            changed = self._call(function, group, arguments, donate_argnums=0)
            self._latest[group] = Future()
            self._latest[group].set_result((changed, None))

    def cut_episodes(self, cut: np.ndarray) -> None:
        self.change(self._programs.cut_episodes, cut)

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)
        self._gatherer.shutdown(cancel_futures=True)
        self._latest = []

    def _init_arguments(self) -> Tree:
        members = self._config.members
        numbers = [self._config.numbers(member.point) for member in members]
        keys = [stream(member.seed, Role.LEARNING).generate_state(2) for member in members]
        return jax.tree.map(lambda *x: np.array(x, np.float32), *numbers), np.stack(keys)

    def _part(self, tree: Tree, group: int) -> Tree:
        return jax.tree.map(lambda x: x[self._groups[group]], tree)

    def _jit(self, program: Callable[..., Any], **options: Any) -> Any:
        sharding: Any = SingleDeviceSharding(self._mesh.devices[0])
        if self._vmapped:
            program = jax.vmap(program)
        if self._mesh.size > 1:  # Each device runs the program on its own seeds, and no more.
            seeds = PartitionSpec("seed")
            sharding = NamedSharding(self._mesh, seeds)
            program = jax.shard_map(
                program, mesh=self._mesh, in_specs=seeds, out_specs=seeds, check_vma=False
            )
        return jax.jit(program, in_shardings=sharding, out_shardings=sharding, **options)

    def _trace(self, program: Program, *arguments: Tree, **options: Any) -> Any:
        return self._jit(program, **options).trace(*arguments)

    def _trace_learn(self, steps: int, updates: int) -> Any:
        seeds, envs = self._config.size, self._config.envs_per_seed
        chunk = self._part(self._programs.spec.zeros(seeds, steps // envs, envs), 0)
        learn = functools.partial(self._programs.learn, updates=updates)
        return self._trace(learn, self._traced["init"].out_info[0], chunk, donate_argnums=0)

    def _call(
        self, function: Callable[..., Any], group: int, arguments: Tree, **options: Any
    ) -> Any:
        if function not in self._jitted:
            self._jitted[function] = self._jit(function, **options)
        return self._jitted[function](
            self._latest[group].result()[0], *self._part(arguments, group)
        )

    def _advance(self, segment: Segment, previous: Future[Any], chunk: Transition) -> Any:
        learner, report = self._compiled[segment.shape](previous.result()[0], chunk)
        if segment.ends_round:
            learner, view = self._compiled["round"](learner)
            report = report._replace(view=view)
        result = learner, report
        # An accelerator queues the next chunk while it works. A core does one thing at a time.
        return result if self._vmapped else jax.block_until_ready(result)

    def _gather(self, results: list[Future[tuple[Learner, Report]]]) -> Report:
        report = self._stacked([result.result()[1] for result in results])
        return report._replace(policy=backend.on_host(report.policy))

    def _stacked(self, by_group: list[Tree]) -> Tree:
        parts = jax.device_get(by_group)
        if self._vmapped:
            return jax.tree.map(lambda x: x[: self._config.size], parts[0])
        return jax.tree.map(lambda *x: backend.stacked(x), *parts)
