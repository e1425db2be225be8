"""Agents: how one seed acts and learns. An algorithm is a preset of their settings."""

from coco_jax.agents.base import Agent
from coco_jax.agents.off_policy import OffPolicyAgent
from coco_jax.agents.on_policy import OnPolicyAgent
from coco_jax.agents.presets import PRESETS, preset
from coco_jax.config import Config
from coco_jax.types import Spec

__all__ = ["PRESETS", "Agent", "build", "preset"]


def build(config: Config, spec: Spec) -> Agent:
    """The agent that `config` describes. Its traced settings may be tracers."""
    return (OnPolicyAgent if config.on_policy else OffPolicyAgent)(config, spec)
