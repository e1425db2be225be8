"""The rows of the learners' rings, stored once each, in pieces that checkpoints share."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from coco_jax import trees
from coco_jax.replay import Ring, ring
from coco_jax.training.checkpoints import storage
from coco_jax.training.learners import Learners
from coco_jax.types import Array, Tree

_BLOCK = 2_048  # Rows per seed and trip to the device.


def _is_ring(node: Any) -> bool:
    return isinstance(node, Ring)


def rings(tree: Tree) -> dict[str, Ring]:
    return {name: node for name, node in trees.named(tree, _is_ring).items() if _is_ring(node)}


def without_rows(tree: Tree) -> Tree:
    return jax.tree.map(
        lambda x: x._replace(rows=None) if _is_ring(x) else x, tree, is_leaf=_is_ring
    )


def _take(name: str, learner: Tree, slots: Array) -> Tree:
    return trees.named(ring.take(rings(learner)[name].rows, slots))


def _put(name: str, learner: Tree, slots: Array, rows: dict[str, Array]) -> Tree:
    leaves = trees.named(learner)
    for key, new in rows.items():
        leaves[f"{name}.rows.{key}"] = leaves[f"{name}.rows.{key}"].at[slots].set(new, mode="drop")
    return trees.like(learner, leaves)


class RowLog:
    """One ring of every seed. A piece holds the rows added since the last, seed after seed."""

    def __init__(self, learners: Learners, name: str, seeds: int) -> None:
        self.name = name
        self.pieces: list[dict[str, Any]] = []  # Those still needed, oldest first.
        self._learners, self._capacity = learners, rings(learners.shapes)[name].capacity
        self._take, self._put = functools.partial(_take, name), functools.partial(_put, name)
        self._added = np.zeros(seeds, np.uint32)

    def cut(self, state: Ring, piece: str) -> dict[str, np.ndarray]:
        """Fetches the rows that are new in `state`, to be stored under the name `piece`."""
        counts = np.minimum(state.added - self._added, self._capacity).astype(np.int64)
        self._added = np.asarray(state.added)
        if not counts.any():
            return {}
        first = np.asarray(state.newest) + 1 - counts
        rows: dict[str, np.ndarray] = {}
        for slots, valid, at in self._blocks(first, counts):
            for key, block in self._learners.read(self._take, slots).items():
                if key not in rows:
                    rows[key] = np.empty((counts.sum(), *block.shape[2:]), block.dtype)
                rows[key][at[valid]] = block[valid]
        newest = {"name": piece, "first": first.tolist(), "counts": counts.tolist()}
        self.pieces = self._still_needed([*self.pieces, newest])
        return rows

    def restore(self, state: Ring, pieces: list[dict[str, Any]], folder: Path) -> None:
        for piece in pieces:
            rows, _ = storage.load(folder / piece["name"])
            for slots, valid, at in self._blocks(
                np.array(piece["first"]), np.array(piece["counts"])
            ):
                block = {key: x[np.where(valid, at, 0)] for key, x in rows.items()}
                self._learners.change(self._put, np.where(valid, slots, self._capacity), block)
        self.pieces, self._added = pieces, np.asarray(state.added)

    def _blocks(self, first: np.ndarray, counts: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Slots as [seed, row], which of them the piece holds, and where in the piece."""
        size, starts = min(_BLOCK, self._capacity), np.cumsum(counts) - counts
        for start in range(0, counts.max(), size):
            row = start + np.arange(size)
            slots = (first[:, None] + row) % self._capacity
            yield slots.astype(np.int32), row < counts[:, None], starts[:, None] + row

    def _still_needed(self, pieces: list[dict[str, Any]]) -> list[dict[str, Any]]:
        counts = np.array([piece["counts"] for piece in pieces])
        later = counts.sum(axis=0) - counts.cumsum(axis=0)
        alive = ((counts > 0) & (later < self._capacity)).any(axis=1)
        return [piece for piece, keep in zip(pieces, alive, strict=True) if keep]
