"""SBX's SAC on the same task and settings, one seed per process."""

import multiprocessing
import os
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from coco_jax import Config

_WARM_UP = 200  # Steps with updates that go untimed, so that compilation is excluded.


def steps_per_second(config: Config, processes: int, every: int, pinned: bool) -> float:
    """The sum over `processes` seeds that each make `every` updates every `every` steps."""
    context = multiprocessing.get_context("spawn")
    cores = sorted(os.sched_getaffinity(0)) if pinned else [None] * processes
    with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
        together = manager.Barrier(processes, timeout=900)
        runs = [pool.submit(_train, config, i, every, cores[i], together) for i in range(processes)]
        return sum(run.result() for run in runs)


def _train(config: Config, seed: int, every: int, core: int | None, together: Any) -> float:
    if core is not None:
        os.sched_setaffinity(0, {core})
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The processes share one card.
    import sbx

    warnings.simplefilter("ignore")  # Gymnasium suggests a newer version of each task.

    model = sbx.SAC(
        "MlpPolicy",
        config.env_name,
        learning_rate=config.learning_rate,
        buffer_size=config.buffer_size,
        learning_starts=config.random_steps,
        batch_size=config.batch_size,
        tau=config.polyak,
        gamma=config.gamma,
        train_freq=every,
        gradient_steps=every,
        policy_kwargs={"net_arch": list(config.hidden)},
        seed=seed,
    )
    model.learn(config.random_steps + _WARM_UP)
    together.wait()
    step, began = model.num_timesteps, time.perf_counter()
    model.learn(config.steps - config.random_steps, reset_num_timesteps=False)
    float(model.ent_coef_state.params["log_ent_coef"])  # Waits for the last update.
    return (model.num_timesteps - step) / (time.perf_counter() - began)
