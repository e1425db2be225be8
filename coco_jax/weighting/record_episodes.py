"""The self-imitation buffer: the steps of each episode that tied or beat the best return."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from coco_jax.config import Config
from coco_jax.replay import Ring, buffer, episodes, ring
from coco_jax.types import Array, Spec
from coco_jax.weighting.base import Batch


class Records(NamedTuple):
    pairs: Ring  # Of (obs, action).
    best_return: Array
    open_return: Array  # Of each environment's running episode.


def init(config: Config, spec: Spec) -> Records:
    blank = spec.zeros()
    pairs = ring.init((blank.obs, blank.action), config.rows(config.si_buffer_size))
    return Records(pairs, jnp.float32(-jnp.inf), jnp.zeros(config.envs_per_seed, jnp.float32))


def observe(config: Config, spec: Spec, records: Records, chunk: Batch) -> Records:
    """Ranks the episodes that end in `chunk`, and copies the record ones out of the replay."""
    reward, ended = chunk.transitions.reward, chunk.transitions.ended
    step = buffer.steps_from_start(chunk.replay, chunk.slots)
    if config.si_return == "discounted":
        reward *= config.gamma ** step.astype("float32")
    so_far = episodes.accumulate(records.open_return, reward, carry=step > 0)
    returns = jnp.where(ended, so_far, -jnp.inf).ravel()
    best = jnp.maximum(jax.lax.cummax(returns), records.best_return)
    is_record = ended & (returns >= best).reshape(ended.shape)

    # Shapes are static, so offer every row that such an episode could cover, under a mask.
    # An episode is cut to what the two rings can hold.
    stored_ticks = config.ticks(chunk.replay.ring.capacity)
    longest = min(spec.max_episode_steps or stored_ticks, records.pairs.capacity)
    ticks = min(longest + len(ended), stored_ticks)
    slots, stored = buffer.latest(chunk.replay, ticks)
    tick = jnp.arange(-ticks, 0)[:, None]
    first_tick = jnp.where(is_record, tick[-len(ended) :] - step, 0)
    earliest_ahead = jax.lax.cummin(first_tick, axis=0, reverse=True)
    in_record = jnp.pad(earliest_ahead, ((ticks - len(ended), 0), (0, 0)), mode="edge") <= tick
    rows = buffer.transitions(chunk.replay, slots.ravel())
    pairs = ring.add(records.pairs, (rows.obs, rows.action), keep=(in_record & stored).ravel())
    return Records(pairs, best[-1], so_far[-1])
