"""Starts and stops the process that mirrors a run folder to wandb.

Training never calls wandb. Whatever it does, hang, crash or ask for a login, happens elsewhere.
"""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from coco_jax.config import Config
from coco_jax.reporting import progress

SECONDS_TO_FINISH = {"online": 60, "offline": 600}
_SECONDS_IF_STOPPED = 15


def in_sweep() -> bool:
    """Whether this process is a trial of `wandb agent`."""
    return {"WANDB_SWEEP_ID", "WANDB_RUN_ID"} <= os.environ.keys()


class Tracker:
    def __init__(self, config: Config, folder: Path) -> None:
        self._mode, self._mirror = config.wandb, None
        if config.wandb == "disabled":
            return
        variables = os.environ | {
            "WANDB_MODE": config.wandb,
            "WANDB_PROJECT": config.wandb_project or os.environ.get("WANDB_PROJECT", "coco-jax"),
            "WANDB_ERROR_REPORTING": "false",
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        variables.pop("WANDB_SERVICE", None)  # That one belongs to the user's own program.
        command = [sys.executable, "-P", "-m", "coco_jax.reporting.mirror", str(folder.absolute())]
        self._mirror = subprocess.Popen(
            command, stdin=subprocess.PIPE, env=variables, start_new_session=True
        )

    def close(self) -> None:
        """Ends the mirror's input, and gives it a while to send the rest."""
        if not self._mirror:
            return
        stopped = isinstance(sys.exception(), KeyboardInterrupt | SystemExit)
        patience = _SECONDS_IF_STOPPED if stopped else SECONDS_TO_FINISH[self._mode]
        try:
            self._mirror.communicate(timeout=patience)
        except subprocess.TimeoutExpired:
            progress.say("wandb has not answered. The same command later sends what it lacks.")
        finally:
            if self._mirror.poll() is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(self._mirror.pid, signal.SIGKILL)
                self._mirror.wait()
