"""A policy as one self-contained function, for `jax.export` or ONNX.

Both take float32 rows of flat observations, and give actions in the task's units.
"""

import dataclasses
import importlib.util
import json
from typing import Any, Self

import jax
import numpy as np

from coco_jax.envs.spaces import Actions, Choices
from coco_jax.errors import UsageError
from coco_jax.networks import modules, shared
from coco_jax.policies.stored import Policy

_ONNX_OPSET, _ONNX_IR = 17, 8  # Old enough for most runtimes.


def to_jax(policy: Policy) -> bytes:
    """For `jax.export.deserialize`, on a CPU, GPU or TPU."""
    (batch,) = jax.export.symbolic_shape("batch")
    obs = jax.ShapeDtypeStruct((batch, policy.observations.size), np.float32)
    function = jax.jit(lambda obs: policy.actions.scaled(policy.act(policy.params, obs)))
    return bytes(jax.export.export(function, platforms=("cpu", "cuda", "tpu"))(obs).serialize())


class _Graph:
    """A chain of ONNX operators, each on the result of the last."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def then(self, operator: str, *arrays: Any, dtype: Any = np.float32, **attributes: Any) -> Self:
        from onnx import helper, numpy_helper

        names = [f"constant{len(self.constants) + index}" for index in range(len(arrays))]
        self.constants += map(numpy_helper.from_array, (np.array(x, dtype) for x in arrays), names)
        last = self.nodes[-1].output[0] if self.nodes else "observation"
        result = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, [last, *names], [result], **attributes))
        return self


def _continuous(policy: Policy, actions: Actions) -> _Graph:
    graph, (low, high) = _Graph(), actions.bounds
    if moments := policy.params["moments"]:
        graph.then("Sub", moments.mean).then("Div", moments.deviation)
    *hidden, head = modules.mean_layers(policy.params["actor"], actions.size)
    for layer in hidden:
        graph.then("Gemm", *layer).then(policy.config.activation.title())
    graph.then("Gemm", *head)
    if policy.config.policy != "gaussian_linear":
        graph.then("Tanh")
    graph.then("Mul", (high - low) / 2).then("Add", (high + low) / 2)
    graph.then("Max", low).then("Min", high)
    return graph.then("Reshape", [-1, *actions.shape], dtype="int64")


def _discrete(policy: Policy, choices: Choices) -> _Graph:
    graph, layers = _Graph(), policy.params["params"]
    if frames := policy.observations.frames:
        graph.then("Div", 255).then("Reshape", [-1, *frames], dtype="int64")
        for index, (*_, stride) in enumerate(shared.CONVOLUTIONS):
            layer = layers[f"convolution{index}"]
            kernel = layer["kernel"].transpose(3, 2, 0, 1)
            graph.then("Conv", kernel, layer["bias"], strides=[stride] * 2).then("Relu")
        graph.then("Transpose", perm=[0, 2, 3, 1]).then("Flatten")
    for layer in (layers[f"hidden{index}"] for index in range(len(policy.config.hidden))):
        graph.then("Gemm", layer["kernel"], layer["bias"]).then(policy.config.activation.title())
    graph.then("Gemm", layers["logits"]["kernel"], layers["logits"]["bias"])
    return graph.then("ArgMax", axis=1, keepdims=0).then("Add", choices.start, dtype="int64")


def to_onnx(policy: Policy) -> bytes:
    """A model with the input `observation` and the output `action`."""
    if not importlib.util.find_spec("onnx"):
        raise UsageError("ONNX export needs `pip install onnx`.")
    from onnx import TensorProto, checker, helper

    actions, described = policy.actions, helper.make_tensor_value_info
    graph = (
        _discrete(policy, actions) if isinstance(actions, Choices) else _continuous(policy, actions)
    )
    graph.nodes[-1].output[0] = "action"
    kind = TensorProto.INT64 if policy.config.discrete else TensorProto.FLOAT
    inputs = [described("observation", TensorProto.FLOAT, ["batch", policy.observations.size])]
    outputs = [described("action", kind, ["batch", *actions.shape])]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "policy", inputs, outputs, graph.constants),
        producer_name="coco-jax",
        opset_imports=[helper.make_opsetid("", _ONNX_OPSET)],
        ir_version=_ONNX_IR,
    )
    helper.set_model_props(
        model, {"observations": json.dumps(dataclasses.asdict(policy.observations))}
    )
    checker.check_model(model)
    return model.SerializeToString()


FORMATS = {".onnx": to_onnx, ".jax": to_jax}
