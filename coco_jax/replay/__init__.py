"""Device-resident storage of one seed's experience: frozen states and pure functions."""

from coco_jax.replay import buffer, episodes, frames, ring
from coco_jax.replay.buffer import Replay
from coco_jax.replay.ring import Ring

__all__ = ["Replay", "Ring", "buffer", "episodes", "frames", "ring"]
