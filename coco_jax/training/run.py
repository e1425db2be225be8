"""`train`: checks a run, assembles its parts, and closes them however it ends."""

import time
from contextlib import ExitStack, closing

from coco_jax import envs, validation
from coco_jax.config import Config
from coco_jax.reporting import progress
from coco_jax.reporting.result import Result
from coco_jax.reporting.run_folder import RunFolder
from coco_jax.training import backend, loop
from coco_jax.training.collector import Collector
from coco_jax.training.evaluation import Evaluator
from coco_jax.training.learners import Learners
from coco_jax.training.monitor import Monitor
from coco_jax.training.schedule import Schedule


def train(config: Config) -> Result:
    """Trains all seeds of `config` at once, and writes the run folder as it goes.

    If the folder holds this very run, finished, its result is returned as it is.
    """
    began = time.perf_counter()
    config = validation.checked(config)
    task = envs.find(config)
    folder = RunFolder(config)
    if result := folder.finished_result():
        progress.say(f"{folder.path} holds this run, finished. Pass another --out to repeat it.")
        return result
    device = backend.find_device(config.device)

    with ExitStack() as stack:
        learners = stack.enter_context(closing(Learners(config, task.spec, device)))
        folder.create(backend.describe(device), learners.metric_names)
        progress.announce(config, backend.describe(device), folder.path)
        backend.keep_compiled_programs()
        policy = learners.start().policy
        collector = stack.enter_context(closing(Collector(config, task, policy)))
        evaluator = stack.enter_context(closing(Evaluator(config, task, policy)))
        monitor = Monitor(config, folder, evaluator, began)
        try:
            loop.run(Schedule(config), policy, collector, learners, monitor)
        except BaseException as error:
            monitor.close("failed" if isinstance(error, Exception) else "interrupted")
            raise
        return monitor.close("finished")
