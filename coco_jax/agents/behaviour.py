"""What all agents share: how they act, and the rewards that they learn from."""

import dataclasses

import jax
import jax.numpy as jnp

from coco_jax.config import Config
from coco_jax.networks import Actor, Moments, Trainable, normaliser
from coco_jax.types import Array, Key, Transition, Tree


def snapshot(config: Config, actor: Trainable, moments: Moments | None) -> Tree:
    """All that `act` needs. A traced setting travels with it, since each learner has its own."""
    scale = jnp.float32(config.exploration_noise) if config.policy == "deterministic" else None
    return {"actor": actor.params, "moments": moments, "noise_scale": scale}


def act(config: Config, policy: Tree, obs: Array, noise: Array) -> Array:
    on_host = dataclasses.replace(config, precision="float32")  # There bfloat16 gains nothing.
    if policy["noise_scale"] is not None:
        noise *= policy["noise_scale"]
    actor = Actor.of(on_host, noise.shape[-1])
    return actor.apply(policy["actor"], normaliser(policy["moments"])(obs)).action(noise)


def perceived(config: Config, chunk: Transition, key: Key) -> Transition:
    noise = config.reward_noise * jax.random.normal(key, chunk.reward.shape)
    return chunk._replace(reward=chunk.reward + noise)


def clipped(config: Config, reward: Array) -> Array:
    return jnp.sign(reward) if config.clip_rewards else reward
