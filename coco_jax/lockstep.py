"""Control flow that stays cheap under vmap."""

import jax

from coco_jax.types import Array


@jax.custom_batching.custom_vmap
def largest(value: Array) -> Array:
    """`value`, or under vmap the largest of them, which all then share.

    Where a predicate differs within a vmap, a cond runs both branches and a loop copies all that
    it carries. Use this only where sharing the value changes no result.
    """
    return value


@largest.def_vmap
def _largest_of_all(size: int, batched: list[bool], values: Array) -> tuple[Array, bool]:
    return largest(values.max(axis=0)), False
