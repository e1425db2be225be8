"""Gymnasium's vector of subprocesses, made safe beside JAX and against workers that die."""

import contextlib
import functools
import multiprocessing.connection
import signal
import sys
import time
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium
from gymnasium.vector import AsyncVectorEnv, AutoresetMode

from coco_jax.errors import RunError

Factory = Callable[[], gymnasium.Env[Any, Any]]


def _in_subprocess(factory: Factory) -> gymnasium.Env[Any, Any]:
    if multiprocessing.current_process().name.startswith("Worker<"):
        for number in (signal.SIGINT, signal.SIGTERM):  # The run decides when its workers stop.
            signal.signal(number, signal.SIG_IGN)
    return factory()


class Subprocesses(AsyncVectorEnv):
    """One process per environment. A process that dies is reported, and never waited for."""

    def __init__(self, factories: Sequence[Factory]) -> None:
        # A fork of this process would inherit JAX's threads, so workers fork from a clean server.
        # They get their environment by value, and must not run the user's script again.
        multiprocessing.set_forkserver_preload([__name__])
        main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
        try:
            with self._naming_the_dead():
                super().__init__(
                    [functools.partial(_in_subprocess, factory) for factory in factories],
                    shared_memory=False,
                    copy=False,
                    context="forkserver",
                    daemon=False,  # So that environments may start processes of their own.
                    autoreset_mode=AutoresetMode.DISABLED,
                )
        except BaseException:
            self.close()
            raise
        finally:
            sys.modules["__main__"] = main

    def reset(self, **keywords: Any) -> Any:
        with self._naming_the_dead():
            self.reset_async(**keywords)
            self._wait_for_answers()
            return self.reset_wait()

    def step(self, actions: Any) -> Any:
        with self._naming_the_dead():
            self.step_async(actions)
            self._wait_for_answers()
            return self.step_wait()

    def close_extras(self, **_: Any) -> None:  # type: ignore[override]
        pipes = list(filter(None, getattr(self, "parent_pipes", ())))
        for pipe in pipes:
            with contextlib.suppress(OSError):
                pipe.send(("close", None))
        deadline = time.monotonic() + 2
        for process in self._started():
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()
            process.join()
        for pipe in pipes:
            pipe.close()

    def _started(self) -> list[Any]:
        return [process for process in getattr(self, "processes", ()) if process.pid]

    def _wait_for_answers(self) -> None:
        for pipe, process in zip(self.parent_pipes, self.processes, strict=True):
            while not pipe.poll(0.5):  # A dead worker's own children may hold its pipe open.
                if not process.is_alive():
                    raise EOFError

    @contextlib.contextmanager
    def _naming_the_dead(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, ConnectionError):
            multiprocessing.connection.wait([process.sentinel for process in self._started()], 2)
            code = next((p.exitcode for p in self._started() if p.exitcode), 0)
            how = f"by {signal.Signals(-code).name}" if code < 0 else f"with exit status {code}"
            raise RunError(f"its process was ended {how}.") from None
