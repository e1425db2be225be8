"""A policy as one self-contained function, for `jax.export` or ONNX.

Both take float32 rows of flat observations, and give float32 actions in the task's units.
"""

import dataclasses
import importlib.util
import json
from typing import Any

import jax
import numpy as np

from coco_jax.errors import UsageError
from coco_jax.networks import modules
from coco_jax.policies.stored import Policy

_ONNX_OPSET, _ONNX_IR = 17, 8  # Old enough for most runtimes.


def to_jax(policy: Policy) -> bytes:
    """For `jax.export.deserialize`, on a CPU, GPU or TPU."""
    (batch,) = jax.export.symbolic_shape("batch")
    obs = jax.ShapeDtypeStruct((batch, policy.observations.size), np.float32)
    function = jax.jit(lambda obs: policy.actions.scaled(policy.act(policy.params, obs)))
    return bytes(jax.export.export(function, platforms=("cpu", "cuda", "tpu"))(obs).serialize())


def to_onnx(policy: Policy) -> bytes:
    """A model with the input `observation` and the output `action`."""
    if not importlib.util.find_spec("onnx"):
        raise UsageError("ONNX export needs `pip install onnx`.")
    from onnx import TensorProto, checker, helper, numpy_helper

    nodes: list[Any] = []
    constants: list[Any] = []

    def apply(operator: str, x: str, *arrays: Any, dtype: Any = np.float32) -> str:
        names = [f"constant{len(constants) + index}" for index in range(len(arrays))]
        constants.extend(map(numpy_helper.from_array, (np.array(a, dtype) for a in arrays), names))
        nodes.append(helper.make_node(operator, [x, *names], [f"value{len(nodes)}"]))
        return nodes[-1].output[0]

    x, (low, high) = "observation", policy.actions.bounds
    if moments := policy.params["moments"]:
        x = apply("Div", apply("Sub", x, moments.mean), moments.deviation)
    *hidden, head = modules.mean_layers(policy.params["actor"], policy.actions.size)
    for kernel, bias in hidden:
        x = apply(policy.config.activation.title(), apply("Gemm", x, kernel, bias))
    x = apply("Gemm", x, *head)
    if policy.config.policy != "gaussian_linear":
        x = apply("Tanh", x)
    x = apply("Add", apply("Mul", x, (high - low) / 2), (high + low) / 2)
    apply(
        "Reshape",
        apply("Min", apply("Max", x, low), high),
        [-1, *policy.actions.shape],
        dtype="int64",
    )
    nodes[-1].output[0] = "action"

    shapes = {"observation": [policy.observations.size], "action": policy.actions.shape}
    ends = [
        [helper.make_tensor_value_info(k, TensorProto.FLOAT, ["batch", *x])]
        for k, x in shapes.items()
    ]
    model = helper.make_model(
        helper.make_graph(nodes, "policy", ends[0], ends[1], constants),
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
