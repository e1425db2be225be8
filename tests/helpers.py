import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import coco_jax
from coco_jax.networks import TanhGaussian
from coco_jax.replay import buffer
from coco_jax.types import Spec, Transition
from coco_jax.weighting import Batch

SPEC = Spec(obs_size=3, action_size=2, max_episode_steps=20)
TINY = {
    "env": "InvertedPendulum-v4",
    "device": "cpu",
    "seeds": 2,
    "steps": 300,
    "random_steps": 100,
    "eval_every": 100,
    "eval_episodes": 2,
    "log_every": 100,
    "batch_size": 16,
    "hidden": 16,
    "classifier_hidden": 8,
    "update_after": None,
    "round_every": 100,
    "novelty_sample": 64,
    "novelty_steps": 5,
    "rnd_hidden": 8,
    "error_hidden": 8,
    "chunk": 50,
    "actor_steps": 5,
    "critic_steps": 5,
}
TABLES = ("eval", "episodes", "metrics")


def some(cases, always):
    """Parameters, of which those that are not in `always` are left to `make test-all`."""
    return [pytest.param(x, marks=() if x in always else pytest.mark.more) for x in cases]


def tiny(algo="coco", **settings):
    return coco_jax.preset(algo, **TINY | settings)


def as_flags(**settings):
    return [f"--{name}={value}" for name, value in (TINY | settings).items()]


def table(folder, name):
    return pd.read_csv(f"{folder}/{name}.csv")


def table_bytes(folder):
    return {name: (folder / f"{name}.csv").read_bytes() for name in TABLES}


def numbered(ended, reward=None):
    """Transitions, [tick, env], whose observations are (env, episode, step)."""
    ended = np.array(ended, bool).reshape(len(ended), -1)
    rows = SPEC.zeros(*ended.shape)
    for env in range(ended.shape[1]):
        episode = step = 0
        for tick, last in enumerate(ended[:, env]):
            rows.obs[tick, env] = env, episode, step
            rows.next_obs[tick, env] = env, episode, step + 1
            episode, step = (episode + 1, 0) if last else (episode, step + 1)
    if reward is not None:
        rows.reward[:] = np.reshape(reward, ended.shape)
    return rows._replace(ended=ended)


def in_chunks(rows, ticks):
    for start in range(0, len(rows.reward), ticks):
        yield Transition(*(jnp.asarray(x[start : start + ticks]) for x in rows))


def random_chunk(ticks, seed=0, spec=SPEC):
    rng = np.random.default_rng(seed)
    rows = spec.zeros(ticks, 1)
    for column in (rows.obs, rows.action, rows.reward, rows.next_obs):
        column[:] = rng.uniform(-1, 1, column.shape)
    rows.ended[4::5] = True
    rows.terminated[4::10] = True
    return jax.tree.map(jnp.asarray, rows)


def batch_of(replay, slots, log_std=None):
    slots = jnp.asarray(slots)
    shape = (*slots.shape, SPEC.action_size)
    log_std = jnp.zeros(shape) if log_std is None else jnp.asarray(log_std, jnp.float32)
    policy = TanhGaussian(jnp.zeros(shape), log_std)
    return Batch(replay, slots, buffer.transitions(replay, slots), policy)


def store(weighting, state, replay, chunk, log_std=None):
    """Stores a chunk and shows it to a weighting, as the agent does."""
    replay = buffer.add(replay, chunk)
    slots, _ = buffer.latest(replay, len(chunk.reward))
    return weighting.observe(state, batch_of(replay, slots, log_std)), replay


def assert_trees_equal(left, right):
    jax.tree.map(np.testing.assert_array_equal, left, right)
