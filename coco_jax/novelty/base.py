"""The protocol of a novelty estimator."""

from collections.abc import Callable
from typing import NamedTuple

from coco_jax.types import Array, Key, Metrics, Tree


class Estimator(NamedTuple):
    """Pure functions of one seed's state. Inputs are rows of raw states, or of states and actions.

    init: `(key) -> state`.
    fit: `(state, inputs, key) -> (state, metrics)`, each round, on a uniform sample of the replay.
    score: `(state, inputs) -> novelty`, one number per row. Larger means more novel.
    observe: `(state, inputs) -> state`, with each chunk as it is stored.
    describe: `(state) -> arrays` by name, to keep with the picture of exploration.
    """

    init: Callable[[Key], Tree]
    fit: Callable[[Tree, Array, Key], tuple[Tree, Metrics]]
    score: Callable[[Tree, Array], Array]
    observe: Callable[[Tree, Array], Tree] = lambda state, inputs: state
    describe: Callable[[Tree], dict[str, Array]] = lambda state: {}
