"""Stacks of frames, stored as one frame a row. Any other observation is a stack of one."""

import jax.numpy as jnp

from coco_jax.replay import ring
from coco_jax.types import Array, Spec


def newest(spec: Spec, obs: Array) -> Array:
    return obs[..., -(spec.obs_size // spec.stack) :]


def depth(stored: ring.Ring, slots: Array, steps: Array, stride: int) -> Array:
    """How many of the `steps` before each slot are still stored, `stride` rows apart."""
    return jnp.minimum(steps, (stored.size - 1 - ring.age_of(stored, slots)) // stride)


def stacked(spec: Spec, frames: Array, slots: Array, depths: Array, stride: int) -> Array:
    """The observations at `slots`. As in envpool, an episode's first frame fills its stack."""
    back = jnp.minimum(jnp.arange(spec.stack)[::-1], depths[..., None])
    stacks = ring.take(frames, (slots[..., None] - stride * back) % len(frames))
    return stacks.reshape(*slots.shape, spec.obs_size)
