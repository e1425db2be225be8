import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import coco_jax
from coco_jax import envs, trees
from coco_jax.replay import buffer, imitation
from coco_jax.training.programs import Programs
from coco_jax.types import Transition
from coco_jax.weighting import Batch, record_episodes
from tests.helpers import SPEC, in_chunks, numbered

ADD = jax.jit(functools.partial(imitation.add, SPEC))


def test_rebuilt_stacks_are_envpools_across_episode_ends_and_the_rings_wrap():
    short = {"env_kwargs": {"max_episode_steps": 13}, "envs_per_seed": 2, "si_buffer_size": 60}
    config = coco_jax.preset("a2c_coco", env="Breakout-v5", **short)
    task, rng, steps = envs.find(config), np.random.default_rng(0), []
    pool, spec = task.make(2, threads=1), task.spec
    obs = pool.reset([1, 2])
    for action in rng.normal(size=(60, 2, spec.action_size)).astype(np.float32):
        step = pool.step(action)
        steps.append(
            Transition(obs, action, 1 + step.reward, step.next_obs, step.terminated, step.ended)
        )
        obs = step.obs
    seen = jax.tree.map(lambda *x: np.stack(x), *steps)
    assert len({frames.tobytes() for frames in seen.obs[:, 0]}) > 20

    memory, records = imitation.init(spec, 50, 2), record_episodes.init(config, spec)
    for chunk in in_chunks(seen, 5):
        memory, _ = imitation.add(spec, memory, chunk, chunk.reward, 0.9)
        batch = Batch(memory.replay, buffer.latest(memory.replay, 5)[0], chunk, None)
        records = record_episodes.observe(config, records, batch)
    slots, _ = buffer.latest(memory.replay, 25)
    rows, whole = (
        imitation.transitions(spec, memory.replay, slots),
        imitation.has_obs(spec, memory.replay)[slots],
    )
    assert rows.obs.dtype == np.uint8 and whole.all(axis=1).tolist() == [False] * 3 + [True] * 22
    np.testing.assert_array_equal(rows.obs[3:], seen.obs[-22:])
    known = whole & imitation.has_next(memory.replay)[slots]
    assert known.sum() == 2 * (22 - 2 - 1)
    np.testing.assert_array_equal(rows.next_obs[known], seen.next_obs[-25:][known])

    # The newest records are the fourth episodes, one environment's after the other's.
    newest = (records.pairs.newest - np.arange(26)[::-1]) % 60
    examples, _ = record_episodes.examples(spec, records.pairs, newest)
    np.testing.assert_array_equal(examples, seen.obs[39:52].swapaxes(0, 1).reshape(26, -1))


@given(st.integers(0, 2**16))
def test_returns_and_admissions_against_a_loop(seed):
    rng = np.random.default_rng(seed)
    ended, rewards = rng.random((24, 2)) < 0.2, rng.choice([-1, 0, 0, 0, 2], (24, 2))
    memory = imitation.init(SPEC, 30, 2)
    for chunk in in_chunks(numbered(ended, rewards), 3):
        memory, _ = ADD(memory, chunk, chunk.reward, 0.5)
    returns, admitted = np.zeros((2, 24, 2))
    for env in range(2):
        for episode in np.split(np.arange(24), np.flatnonzero(ended[:, env]) + 1):
            for index, tick in enumerate(episode):
                ahead = rewards[episode[index:], env]
                returns[tick, env] = ahead @ 0.5 ** np.arange(len(ahead))
                admitted[tick, env] = ended[episode[-1], env] and (rewards[episode, env] > 0).any()
    slots, _ = buffer.latest(memory.replay, 15)
    np.testing.assert_allclose(memory.returns[slots], returns[-15:], atol=1e-6)
    np.testing.assert_array_equal(memory.priorities[slots], admitted[-15:])


@pytest.mark.parametrize("exponent", [0.6, 0])
def test_prioritised_sampling_has_the_right_distribution(exponent):
    priorities = np.array([0, 1, 0.1, 0, 0.5, 1e-3])
    slots, weights = imitation.sample(
        jnp.array(priorities), jax.random.key(0), 100_000, exponent, 0.1
    )
    odds = (priorities > 0) * priorities**exponent
    shares = np.bincount(slots) / 100_000
    np.testing.assert_allclose(shares, odds / odds.sum(), atol=0.004)
    assert shares[0] == shares[3] == 0
    np.testing.assert_allclose(weights, (odds[slots] / odds[-1]) ** -0.1, rtol=1e-5)


def test_the_default_replay_takes_under_1_gb_a_seed():
    config = coco_jax.preset("a2c_coco", env="Alien-v5")
    learner, _ = Programs(config, envs.find(config).spec).shapes
    assert 120_000 * 84 * 84 < trees.size_in_bytes(learner) < 0.9e9
