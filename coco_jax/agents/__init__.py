"""Agents: how one seed acts and learns."""

from coco_jax.agents.base import Agent
from coco_jax.agents.discrete import DiscreteAgent
from coco_jax.agents.off_policy import OffPolicyAgent
from coco_jax.agents.on_policy import OnPolicyAgent
from coco_jax.config import Config
from coco_jax.types import Spec

__all__ = ["Agent", "build"]


def build(config: Config, spec: Spec) -> Agent:
    """The agent that `config` describes. Its traced settings may be tracers."""
    if config.discrete:
        return DiscreteAgent(config, spec)
    return (OnPolicyAgent if config.on_policy else OffPolicyAgent)(config, spec)
