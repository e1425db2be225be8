"""The self-imitation buffer: the steps of each episode that tied or beat the best return."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from coco_jax import lockstep
from coco_jax.config import Config
from coco_jax.replay import Replay, Ring, buffer, episodes, frames, ring
from coco_jax.types import Array, Spec
from coco_jax.weighting.base import Batch

_BLOCK_TICKS = 256


class Records(NamedTuple):
    pairs: Ring  # Of (obs, action, how many earlier steps of the episode precede it here).
    best_return: Array
    open_return: Array  # Of each environment's running episode.


def init(config: Config, spec: Spec) -> Records:
    blank = spec.zeros()
    row = frames.newest(spec, blank.obs), blank.action, jnp.int32(0)
    pairs = ring.init(row, config.rows(config.si_buffer_size))
    return Records(pairs, jnp.float32(-jnp.inf), jnp.zeros(config.envs_per_seed, jnp.float32))


def observe(config: Config, records: Records, chunk: Batch) -> Records:
    """Ranks the episodes that end in `chunk`, and copies the record ones out of the replay."""
    reward, ended = chunk.transitions.reward, chunk.transitions.ended
    step = buffer.steps_from_start(chunk.replay, chunk.slots)
    if config.si_return == "discounted":
        reward *= config.gamma ** step.astype("float32")
    so_far = episodes.accumulate(records.open_return, reward, carry=step > 0)
    returns = jnp.where(ended, so_far, -jnp.inf).ravel()
    best = jnp.maximum(jax.lax.cummax(returns), records.best_return)
    is_record = ended & (returns >= best).reshape(ended.shape)
    pairs = _copy(records.pairs, chunk.replay, jnp.where(is_record, step + 1, 0))
    return Records(pairs, best[-1], so_far[-1])


def examples(spec: Spec, pairs: Ring, slots: Array) -> tuple[Array, Array]:
    """The observations and actions at `slots`."""
    obs, action, steps = pairs.rows
    depth = frames.depth(pairs, slots, steps[slots], stride=1)
    return frames.stacked(spec, obs, slots, depth, stride=1), action[slots]


def _copy(pairs: Ring, replay: Replay, lengths: Array) -> Ring:
    """Appends episodes that end in the newest chunk. `lengths` is 0 but where one of them does.

    Shapes are static, so this walks through the replay in masked blocks, from as far back as the
    episodes go, one environment after another. Each is cut to what the two rings can hold.
    """
    lengths = jnp.minimum(lengths, min(pairs.capacity, replay.ring.capacity // replay.envs + 1))
    chunk_age = jnp.arange(len(lengths))[:, None]  # In ticks; the newest is 0.
    # A row belongs if an episode that ends with it or after it reaches back past it.
    reach = jax.lax.cummax(jnp.where(lengths[::-1] > 0, chunk_age + lengths[::-1], 0), axis=0)
    blocks = lockstep.largest(-(-reach.max() // _BLOCK_TICKS))
    having = reach[-1] > 0
    envs, count = jnp.argsort(~having), lockstep.largest(having.sum())

    def copy_block(index: Array, pairs: Ring) -> Ring:
        env, skip = envs[index // blocks], (blocks - 1 - index % blocks) * _BLOCK_TICKS
        slots, stored = (x[:, env] for x in buffer.latest(replay, _BLOCK_TICKS, skip))
        age = skip + jnp.arange(_BLOCK_TICKS)[::-1]
        belongs = age < reach[jnp.minimum(age, len(reach) - 1), env]
        rows, steps = buffer.transitions(replay, slots), buffer.steps_from_start(replay, slots)
        depth = frames.depth(replay.ring, slots, steps, replay.envs)
        return ring.add(pairs, (rows.obs, rows.action, depth), keep=belongs & stored)

    return jax.lax.fori_loop(0, count * blocks, copy_block, pairs)
