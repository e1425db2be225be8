"""`train`: checks a run, assembles its parts, and closes them however it ends."""

import time
from contextlib import ExitStack, closing, suppress
from typing import Any

import numpy as np

from coco_jax import compatibility, envs
from coco_jax.config import Config
from coco_jax.errors import RunError
from coco_jax.reporting import progress
from coco_jax.reporting.result import Result
from coco_jax.reporting.run_folder import RunFolder
from coco_jax.reporting.tracking import Tracker
from coco_jax.training import backend, planning
from coco_jax.training.checkpoints import Checkpoints
from coco_jax.training.collector import Collector
from coco_jax.training.evaluation import Evaluator
from coco_jax.training.learners import Learners, needed
from coco_jax.training.loop import Loop
from coco_jax.training.monitor import Monitor
from coco_jax.training.programs import Programs
from coco_jax.training.schedule import Schedule
from coco_jax.training.scores import Scores
from coco_jax.training.stopping import Stop


def plan(config: Config) -> planning.Plan:
    """The device, memory and disk that `train(config)` would use. Writes nothing."""
    config = compatibility.checked(config)
    spec, devices = envs.find(config).spec, backend.find_devices(config.device)
    return planning.make(config, spec, Programs(config, spec).shapes, devices, RunFolder(config))


def train(config: Config) -> Result:
    """Trains all seeds of `config` at once, and writes the run folder as it goes.

    If the folder holds this run already, it goes on from the newest checkpoint. If that run is
    finished, its result is returned as it is.
    """
    began = time.perf_counter()
    config = compatibility.checked(config)
    task, folder = envs.find(config), RunFolder(config)
    if result := folder.finished_result():
        progress.say(f"{folder.path} holds this run, finished. A larger --steps extends it.")
        Tracker(config, folder.path).close()  # Sends what wandb still lacks.
        return result
    devices, programs = backend.find_devices(config.device), Programs(config, task.spec)
    planning.make(config, task.spec, programs.shapes, devices, folder).check()
    devices = needed(devices, config.size)
    try:
        with closing(Learners(programs, devices)) as learners, folder.locked():
            folder.create(task, backend.describe(devices))
            progress.announce(config, backend.describe(devices), folder.path)
            return _train(config, task, learners, folder, began)
    except OSError as error:
        steps = folder.checkpoint_steps()
        rest = f"from the checkpoint of step {steps[-1]:,}" if steps else "from the start"
        raise RunError(
            f"Cannot go on writing to {folder.path}: {error.strerror or error}.\n"
            f"Once that is mended, the same command trains on {rest}."
        ) from error


def _train(
    config: Config, task: envs.Task, learners: Learners, folder: RunFolder, began: float
) -> Result:
    backend.keep_compiled_programs()
    policy, stop = learners.start().policy, Stop()
    with ExitStack() as stack:

        def owned(part: Any) -> Any:
            return stack.enter_context(closing(part))

        seeds = [member.seed for member in config.members]
        scores = Scores(config.size, owned(Evaluator(config, task, seeds, policy)), stop)
        monitor = Monitor(config, folder, scores, began)
        loop = Loop(
            Schedule(config), policy, owned(Collector(config, task, policy)), learners, monitor
        )
        checkpoints = owned(Checkpoints(config, folder, learners))
        if restored := checkpoints.restore():
            _note_resumption(config, folder, restored[0], loop.restore(*restored))
        else:
            folder.tables.start(learners.metric_names, list(config.grid or {}))
        monitor.summarise("running")
        owned(Tracker(config, folder.path))
        try:
            with stop.listening():
                loop.run(checkpoints, stop)
        except BaseException as error:
            with suppress(OSError):  # A full disk must not hide the cause.
                monitor.close("failed" if isinstance(error, Exception) else "interrupted")
            if stop.requested and (steps := folder.checkpoint_steps()):
                progress.say(f"Saved at step {steps[-1]:,}. The same command goes on from there.")
            raise
        return monitor.close("finished")


def _note_resumption(config: Config, folder: RunFolder, step: int, restarted: np.ndarray) -> None:
    members = config.members
    lost = [{"seed": members[i].name, "env": env} for i, env in np.argwhere(restarted).tolist()]
    folder.note_resumption(step, lost)
    progress.say(f"Going on from step {step:,}.")
    if lost:
        progress.say(f"{len(lost)} open episodes could not be replayed exactly, and start afresh.")
