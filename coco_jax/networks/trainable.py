"""Parameters together with their optimiser's state. That is Adam, unless another is given."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import optax

from coco_jax.types import Array, Tree

_ADAM = optax.scale_by_adam()


class Trainable(NamedTuple):
    params: Tree
    moments: optax.OptState

    @classmethod
    def of(cls, params: Tree, scaling: optax.GradientTransformation = _ADAM) -> Self:
        return cls(params, scaling.init(params))

    def step(
        self,
        loss: Callable[[Tree], tuple[Array, Any]],
        learning_rate: float,
        scaling: optax.GradientTransformation = _ADAM,
    ) -> tuple["Trainable", Array, Any]:
        """One step on `loss(params) -> (value, aux)`. Also returns that value and aux."""
        (value, aux), gradient = jax.value_and_grad(loss, has_aux=True)(self.params)
        return self.descend(gradient, learning_rate, scaling), value, aux

    def descend(
        self, gradient: Tree, learning_rate: float, scaling: optax.GradientTransformation
    ) -> "Trainable":
        direction, moments = scaling.update(gradient, self.moments)
        return Trainable(optax.tree.add_scale(self.params, -learning_rate, direction), moments)

    def fit(
        self, loss: Callable[[Tree], Array], learning_rate: float, steps: int
    ) -> tuple["Trainable", Array]:
        """`steps` steps on one loss. Also returns its value before the last of them."""

        def step(state: Trainable, _: None) -> tuple[Trainable, Array]:
            return state.step(lambda params: (loss(params), None), learning_rate)[:2]

        state, values = jax.lax.scan(step, self, length=steps)
        return state, values[-1]
