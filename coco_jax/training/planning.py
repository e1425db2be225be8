"""What a run needs of the device's memory, the host's memory and the disk, before it starts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from coco_jax import trees
from coco_jax.config import Config
from coco_jax.errors import UsageError
from coco_jax.reporting.run_folder import RunFolder
from coco_jax.training import backend, free
from coco_jax.training.checkpoints import manager, rows
from coco_jax.training.learners import is_vmapped, needed
from coco_jax.training.programs import Learner, Report
from coco_jax.types import Spec

DISK = "disk"
_ENV_BYTES = 2**20  # Allowed for each environment. What a user's own takes is not known.
_COMPILER_BYTES = 2**29


class Need(NamedTuple):
    resource: str
    per_seed: float
    fixed: float
    available: float


class Plan(NamedTuple):
    config: Config
    device: str
    folder: Path
    needs: list[Need]

    @property
    def memories(self) -> list[Need]:
        return [need for need in self.needs if need.resource != DISK]

    def fits_memory(self, share: float) -> bool:
        """Whether the run takes no more than this share of the memory that is free."""
        size = self.config.size
        return all(x.fixed + size * x.per_seed <= share * x.available for x in self.memories)

    def check(self) -> None:
        """Refuses a run that cannot fit, and says how many seeds would."""
        seeds, points = self.config.seeds, self.config.size // self.config.seeds
        tightest = min(self.needs, key=lambda x: (x.available - x.fixed) / x.per_seed)
        resource, per_seed, fixed, available = tightest
        fitting = int((available - fixed) // (per_seed * points))
        if fitting < seeds:
            remedy = (
                f"--seeds={fitting} would fit; or lower" if fitting > 0 else "No seed fits: lower"
            )
            raise UsageError(
                f"This run needs {_gb(fixed + self.config.size * per_seed)} of {resource}, and "
                f"{_gb(available)} is free. {remedy} --buffer_size, --batch_size or --hidden."
            )

    def table(self) -> str:
        lines = [f"--{name}={value}" for name, value in vars(self.config).items()]
        return "\n".join([*lines, "", self.needs_table()])

    def needs_table(self) -> str:
        lines = [
            f"Device: {self.device}",
            f"Folder: {self.folder}",
            f"Learners: {self.config.size}",
        ]
        lines.append(f"{'':<14}{'needed':>12}{'free':>12}")
        for resource, per_seed, fixed, available in self.needs:
            needed = _gb(fixed + self.config.size * per_seed)
            lines.append(f"{resource:<14}{needed:>12}{_gb(available):>12}")
        return "\n".join(lines)


def make(
    config: Config,
    spec: Spec,
    shapes: tuple[Learner, Report],
    devices: Sequence[Any],
    folder: RunFolder,
) -> Plan:
    learner, policy = shapes[0], trees.size_in_bytes(shapes[1].policy)
    state, small = trees.size_in_bytes(learner), trees.size_in_bytes(rows.without_rows(learner))

    def stored_rows(steps: int) -> float:
        rings = rows.rings(learner).values()
        return sum(trees.size_in_bytes(x.rows) * min(steps / x.capacity, 1) for x in rings)

    host: float = (config.envs_per_seed + config.eval_episodes) * _ENV_BYTES + 10 * policy
    host += 4 * trees.size_in_bytes(spec.zeros()) * config.chunk_steps
    disk = 4.0 * policy + 50 * config.last_step / min(config.log_every, config.eval_every)
    if config.checkpoints:
        piece = stored_rows(min(manager.most_steps_between(config, learner), config.last_step))
        host += 2 * small + 2 * piece
        spare = manager.KEPT * piece * (config.last_step > config.buffer_size)
        disk += stored_rows(config.last_step) + spare + (manager.KEPT + 1) * (small + 6 * policy)

    work = _working_bytes(config, spec) + 2 * small
    if is_vmapped(devices):
        limits = [(device.memory_stats() or {}).get("bytes_limit") for device in devices]
        each = min(limit or free.host_bytes() / len(devices) for limit in limits)
        # Seeds are whole, so what is left on each device is of no use.
        room = max(len(devices) * (each // (state + work)) * (state + work), each)
        needs = [
            Need("device memory", state + work, 0, room),
            Need("host memory", host, _COMPILER_BYTES, free.host_bytes()),
        ]
    else:
        fixed = _COMPILER_BYTES + work * min(config.size, backend.cores())
        needs = [Need("host memory", state + host, fixed, free.host_bytes())]
    needs.append(Need(DISK, disk, 0, free.disk_bytes(folder.path)))
    return Plan(config, backend.describe(needed(devices, config.size)), folder.path, needs)


def check_disk(plans: Sequence[Plan], folder: Path) -> None:
    """Refuses runs that cannot all be kept under `folder`."""
    needs = ((plan.config.size, need) for plan in plans for need in plan.needs)
    total = sum(size * need.per_seed for size, need in needs if need.resource == DISK)
    if total > (room := free.disk_bytes(folder)):
        raise UsageError(
            f"This study needs {_gb(total)} of disk, and {_gb(room)} is free. "
            "Make it smaller, lower --buffer_size, or pass --nocheckpoints."
        )


def _working_bytes(config: Config, spec: Spec) -> float:
    """A generous estimate of one seed's temporary arrays: activations and random numbers."""
    width = spec.obs_size + spec.action_size
    has_errors = "accumulated_error" in config.weighting
    units = sum(config.hidden) + sum(config.error_hidden) * has_errors
    per_sample: float = 8 * (config.critics * units + 2 * width)
    if config.discrete:
        samples = max(2 * config.chunk_steps, 2 * config.batch_size * bool(config.replay_updates))
        return 4 * samples * (per_sample + 8 * spec.obs_size * bool(spec.frames))
    if config.on_policy:
        return 4 * config.chunk_steps * per_sample
    per_sample += config.chunk_steps * config.updates_per_step * (8 * spec.action_size + 8)
    in_round = config.novelty_sample * (12 * width + 8 * config.mixture_components)
    in_round += config.round_every * 8 * sum(config.hidden)
    return 4 * max(config.batch_size * per_sample, in_round if config.novelty else 0)


def _gb(size: float) -> str:
    return f"{size / 1e9:,.2f} GB"
