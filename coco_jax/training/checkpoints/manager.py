"""When to save, what a checkpoint holds, and which one to go on from."""

import math
import shutil
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np

from coco_jax import trees
from coco_jax.config import Config
from coco_jax.errors import RunError
from coco_jax.reporting import progress
from coco_jax.reporting.run_folder import RunFolder
from coco_jax.training.checkpoints import rows, storage
from coco_jax.training.checkpoints.journal import Journal
from coco_jax.training.learners import Learners
from coco_jax.training.schedule import Segment
from coco_jax.types import Tree

KEPT = 2
_SECONDS_BETWEEN = 120
_MOST_SHARE_OF_TIME = 0.02
_MOST_NEW_BYTES = 2**30  # New rows wait in the host's memory until they are written.


def most_steps_between(config: Config, shapes: Tree) -> int:
    """How many steps' rows one checkpoint may have to store."""
    row = sum(trees.size_in_bytes(x.rows) / x.capacity for x in rows.rings(shapes).values())
    return config.checkpoint_every or math.ceil(_MOST_NEW_BYTES / max(row * config.size, 1))


class Checkpoints:
    """`checkpoints/<step>` holds all but the rings' rows and the tables, which are stored once."""

    def __init__(self, config: Config, folder: RunFolder, learners: Learners) -> None:
        self._config, self._folder, self._learners = config, folder, learners
        self._path = folder.checkpoints
        self._logs = [rows.RowLog(learners, n, config.size) for n in rows.rings(learners.shapes)]
        self._journal = Journal(self._path / "tables")
        self._most_steps = most_steps_between(config, learners.shapes)
        self._kept: dict[int, set[str]] = {}  # The pieces that each checkpoint needs.
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._step, self._time, self._cost = 0, time.monotonic(), 0.0

    def due(self, segment: Segment) -> bool:
        """Whether to save after `segment`. Raises what went wrong with the last save."""
        if self._writing and self._writing.done():
            self.wait()
        if not self._config.checkpoints:
            return False
        if self._config.checkpoint_every:
            return segment.passes(self._config.checkpoint_every)
        patience = max(_SECONDS_BETWEEN, self._cost / _MOST_SHARE_OF_TIME)
        overdue = time.monotonic() - self._time > patience
        return overdue or segment.stop - self._step >= self._most_steps

    def save(self, step: int, host: Tree) -> None:
        """Copies the idle learners' state now, and writes it with `host` in the background."""
        if not self._config.checkpoints or step == self._step:
            return
        self.wait()
        self._step, self._time = step, time.monotonic()
        learners = self._learners.read(rows.without_rows)
        pieces, states = {}, rows.rings(learners)
        for index, log in enumerate(self._logs):
            name = f"{step}-{index}"
            pieces[name] = log.cut(states[log.name], name)
        notes = {
            "last_step": self._config.last_step,
            "rings": {x.name: x.pieces for x in self._logs},
        }
        arrays = trees.named({"learners": learners, "host": jax.tree.map(np.array, host)})
        texts = self._folder.tables.take_unsaved()
        self._writing = self._writer.submit(self._write, step, arrays, notes, pieces, texts)

    def wait(self) -> None:
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def restore(self) -> tuple[int, dict[str, np.ndarray]] | None:
        """Puts the newest sound checkpoint into the learners and the tables.

        Returns its step and the host's part, as named arrays; or None if there is none.
        """
        steps, problems = self._folder.checkpoint_steps(), []
        for step in reversed(steps):
            try:
                host = self._restore(step)
            except storage.DamagedError as error:
                problems.append(str(error))
                progress.say(f"The checkpoint of step {step:,} is damaged: {error}.")
                continue
            self._prune()
            return step, host
        if steps:
            raise RunError(
                f"No checkpoint can be read: {problems[0]}. Nothing was changed. "
                f"Repair {self._path}, or remove it to train from the start."
            )
        self._prune()
        return None

    def close(self) -> None:
        self._writer.shutdown()

    def _restore(self, step: int) -> dict[str, np.ndarray]:
        arrays, notes = storage.load(self._path / str(step))
        texts = self._journal.restore(notes["tables"])
        stored, example = trees.under("learners", arrays), rows.without_rows(self._learners.shapes)
        self._check_fit(stored, trees.named(example), notes["last_step"] != self._config.last_step)
        self._learners.change(_overlay, stored)
        states = rows.rings(trees.like(example, stored))
        for log in self._logs:
            log.restore(states[log.name], notes["rings"][log.name], self._path / "rows")
        self._folder.tables.rewind(texts)
        # The checkpoint before this one stays, with its pieces, until the next is written.
        self._kept = {**notes["earlier"], step: _piece_names(notes)}
        self._kept = {int(at): set(names) for at, names in self._kept.items()}
        self._step, self._time = step, time.monotonic()
        return trees.under("host", arrays)

    def _check_fit(self, stored: dict[str, Any], wanted: dict[str, Any], resized: bool) -> None:
        """A run of another length has buffers of another length. Nothing else may differ."""
        ours = {name: (x.shape[resized:], x.dtype) for name, x in wanted.items()}
        theirs = {name: (x.shape[1 + resized :], x.dtype) for name, x in stored.items()}
        for name, _ in sorted(ours.items() ^ theirs.items(), key=str):
            raise RunError(
                f"The checkpoint does not fit this run: {name} differs. "
                "Has the task or a plug-in changed? Pass another --out."
            )

    def _write(self, step: int, arrays: Any, notes: Any, pieces: Any, texts: Any) -> None:
        notes["tables"] = self._journal.extend(texts)
        earlier = dict(sorted(self._kept.items())[1 - KEPT :])
        notes["earlier"] = {at: sorted(names) for at, names in earlier.items()}
        for name, its_rows in pieces.items():
            if its_rows:
                storage.save(self._path / "rows" / name, its_rows)
        storage.save(self._path / str(step), arrays, notes)  # Last: this makes it count.
        self._kept = earlier | {step: _piece_names(notes)}
        self._prune()
        self._cost = time.monotonic() - self._time

    def _prune(self) -> None:
        """Removes old checkpoints, what only they need, and the remains of unfinished saves."""
        _keep_only(self._path, {"rows", "tables", *map(str, self._kept)})
        _keep_only(self._path / "rows", set().union(*self._kept.values()))


def _piece_names(notes: Any) -> set[str]:
    return {piece["name"] for pieces in notes["rings"].values() for piece in pieces}


def _keep_only(folder: Path, names: set[str]) -> None:
    for path in folder.glob("[0-9]*"):
        if path.name not in names:
            shutil.rmtree(path, ignore_errors=True)


def _overlay(learner: Tree, stored: dict[str, jax.Array]) -> Tree:
    """`learner` with the stored values, as far as each array has room for them."""
    leaves = trees.named(learner)
    for name, new in stored.items():
        shared = tuple(map(slice, np.minimum(leaves[name].shape, new.shape).tolist()))
        leaves[name] = leaves[name].at[shared].set(new[shared])
    return trees.like(learner, leaves)
