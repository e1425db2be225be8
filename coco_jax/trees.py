"""Pytrees as flat mappings from a path to an array, which is how they are stored."""

from collections.abc import Callable, Mapping
from typing import Any

import jax

from coco_jax.types import Tree


def name_of(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def named(tree: Tree, is_leaf: Callable[[Any], bool] | None = None) -> dict[str, Any]:
    return {name_of(path): leaf for path, leaf in jax.tree.leaves_with_path(tree, is_leaf)}


def like(example: Tree, leaves: Mapping[str, Any]) -> Tree:
    """The inverse of `named`, for a tree of the structure of `example`."""
    return jax.tree.map_with_path(lambda path, _: leaves[name_of(path)], example)


def under(prefix: str, leaves: Mapping[str, Any]) -> dict[str, Any]:
    """The branch `prefix` of named leaves."""
    start = f"{prefix}."
    return {name.removeprefix(start): x for name, x in leaves.items() if name.startswith(start)}


def size_in_bytes(tree: Tree) -> int:
    return sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(tree))
