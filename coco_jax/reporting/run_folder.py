"""The run folder: plain files, written as the run goes, by one process at a time."""

import contextlib
import dataclasses
import fcntl
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from coco_jax.config import Config, points, spelled
from coco_jax.envs import Task
from coco_jax.errors import UsageError
from coco_jax.reporting import curves, drawing, exploration, files, identity, provenance
from coco_jax.reporting.result import SUMMARY, Result
from coco_jax.reporting.tables import Tables

POLICIES = "policies.npz"
_LOCK = ".lock"
_REMEDY = "Pass another --out."


def is_unused(folder: Path) -> bool:
    """Whether it holds no more than a start that was killed at once would leave."""
    if not folder.is_dir():
        return not folder.exists()
    remains = {_LOCK, f"config.json{files.DRAFT}", identity.STUDY + files.DRAFT}
    return {path.name for path in folder.iterdir()} <= remains


class RunFolder:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.path = identity.folder_of(config)
        self.checkpoints = self.path / "checkpoints"
        self.tables = Tables(self.path, config.checkpoints)
        self._about: dict[str, Any] = {}  # This process's versions, devices and commit.

    def finished_result(self) -> Result | None:
        """The result of this run, if it is here and finished. Refuses what it may not write on."""
        if is_unused(self.path):
            return None
        try:
            stored = identity.read(self.path)
        except UsageError as error:
            raise UsageError(f"{error} {_REMEDY}") from None
        if differences := identity.differences(stored, self._config):
            raise UsageError(f"{self.path} holds a run with {'; '.join(differences)}. {_REMEDY}")
        summary, saved = self._summary(), self.checkpoint_steps()
        finished, last_step = summary and summary.status == "finished", self._config.last_step
        if summary and finished and summary.steps == last_step:
            return summary
        if saved and saved[-1] > last_step:
            raise UsageError(
                f"{self.path} holds this run, at step {saved[-1]:,} already. {_REMEDY}"
            )
        if not saved and (finished or (summary and not self._config.checkpoints)):
            raise UsageError(
                f"{self.path} holds this run, with no checkpoint to go on from. {_REMEDY}"
            )
        return None

    def checkpoint_steps(self) -> list[int]:
        return sorted(
            int(path.name) for path in self.checkpoints.glob("*") if path.name.isdecimal()
        )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Makes the folder this process's alone. The lock dies with the process."""
        with contextlib.ExitStack() as stack:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                lock = stack.enter_context((self.path / _LOCK).open("w"))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(f"Another process is writing to {self.path}. {_REMEDY}") from None
            except OSError as error:
                raise UsageError(
                    f"Cannot write to {self.path}: {error.strerror}. {_REMEDY}"
                ) from error
            self.finished_result()  # Another run may have come and gone since it was asked.
            yield

    def create(self, task: Task, device: str) -> None:
        """Writes `config.json`, unless there are checkpoints to go on from."""
        self._about = {
            "versions": provenance.versions(),
            "devices": [device],
            "git_commit": provenance.git_commit(),
        }
        spaces = {
            name: dataclasses.asdict(getattr(task, name)) for name in ("actions", "observations")
        }
        if self.checkpoint_steps():
            if any(identity.read(self.path)[name] != space for name, space in spaces.items()):
                message = f"The task has other observations or actions than the run in {self.path}."
                raise UsageError(f"{message} {_REMEDY}")
            return
        facts = {"format_version": identity.FORMAT_VERSION, "resumptions": []}
        facts["own_code"] = identity.own_code(self._config)
        self._write_config(identity.written(self._config) | self._about | facts | spaces)
        self.write_policies({})

    def note_resumption(self, step: int, restarted: list[dict[str, Any]]) -> None:
        stored = identity.read(self.path)
        stored |= {"steps": self._config.steps, "name": self._config.name or stored["name"]}
        stored["resumptions"].append({"step": step, "restarted_episodes": restarted} | self._about)
        self._write_config(stored)

    def write_summary(self, result: Result) -> None:
        files.replace_json(self.path / SUMMARY, result.to_json())

    def write_policies(self, arrays: dict[str, np.ndarray]) -> None:
        if arrays:
            files.replace_arrays(self.path / POLICIES, arrays)
        else:
            (self.path / POLICIES).unlink(missing_ok=True)

    def keep_view(self, step: int, view: dict[str, Any]) -> None:
        """Stores what a novelty round saw."""
        (self.path / "exploration").mkdir(exist_ok=True)
        arrays = view | {"seed": [member.seed for member in self._config.members]}
        files.replace_arrays(self.path / f"exploration/{step}.npz", arrays)

    def plot(self, steps: np.ndarray, returns: np.ndarray, last: bool) -> None:
        """Draws the curves so far and, the `last` time, the picture of exploration."""
        config, labels = self._config, [spelled(point) for point in points(self._config.grid)]
        title = f"{config.name or config.algo} on {config.env_name}"
        if len(steps):
            by_point = dict(zip(labels, np.split(returns, len(labels), axis=1), strict=True))
            files.replace(self.path / "curves.png", curves.draw(title, steps, by_point))
        if last and (views := exploration.load(self.path)):
            title = f"{title} {labels[0]}".strip()
            files.replace(
                self.path / "exploration.png", drawing.png(exploration.figure(title, views))
            )

    def _summary(self) -> Result | None:
        try:
            return Result.read(self.path)
        except UsageError:
            return None  # The checkpoints know how far the run came.

    def _write_config(self, content: dict[str, Any]) -> None:
        files.replace_json(self.path / "config.json", content)
