"""The machine: which device learns, how programs are compiled for it, and where they are kept."""

import functools
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental.compilation_cache import compilation_cache

from coco_jax.errors import UsageError

_COMMANDS = "FUSION,CUBLAS,CUBLASLT,CUSTOM_CALL,CUDNN,DYNAMIC_SLICE_FUSION"
_TUNED: dict[str, dict[str, Any]] = {
    "cpu": {"xla_cpu_prefer_vector_width": 512, "xla_cpu_copy_insertion_use_region_analysis": True},
    # An update is many small kernels. Command buffers launch them together, and let them overlap.
    "gpu": {
        "xla_gpu_enable_command_buffer": _COMMANDS,
        "xla_gpu_graph_min_graph_size": 1,
        "xla_gpu_command_buffer_scheduling_mode": "CONCURRENT",
    },
}
_ALIGNMENT = 64
_INSTALL = {"gpu": 'pip install "jax[cuda12]"', "tpu": 'pip install "jax[tpu]"'}


def cores() -> int:
    """How many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def host() -> Any:
    """The CPU device, on which policies act."""
    return jax.local_devices(backend="cpu")[0]


def on_host(tree: Any) -> Any:
    return jax.device_put(tree, host())


def stacked(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """`np.stack`, at an address from which `on_host` takes it without another copy."""
    first, size = arrays[0], len(arrays) * arrays[0].nbytes
    room = np.empty(size + _ALIGNMENT, np.uint8)
    aligned = room[-room.ctypes.data % _ALIGNMENT :][:size].view(first.dtype)
    return np.stack(arrays, out=aligned.reshape(len(arrays), *first.shape))


def find_devices(wanted: str) -> Sequence[Any]:
    """This host's devices that can learn. They are never the CPU by accident."""
    # Acting then runs on the caller's thread, in half the time. Once JAX has started, this is moot.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    platforms = jax.config.jax_platforms  # type: ignore[attr-defined]
    if platforms and "cpu" not in platforms.split(","):
        jax.config.update("jax_platforms", f"{platforms},cpu")
    try:
        devices = jax.local_devices(backend=None if wanted == "auto" else wanted)
    except RuntimeError as error:
        kind = "tpu" if wanted == "tpu" or "tpu" in (platforms or "") else "gpu"
        raise UsageError(
            f"JAX cannot use a {kind.upper()}: {str(error).splitlines()[0]}\n"
            f"Install its support with `{_INSTALL[kind]}`, or pass --device=cpu."
        ) from error
    cpu_asked_for = wanted == "cpu" or (platforms or "").startswith("cpu")
    if devices[0].platform == "cpu" and not cpu_asked_for and _has_nvidia_gpu():
        raise UsageError(
            "This machine has an NVIDIA GPU, but JAX cannot use it and would train on the CPU.\n"
            f"Install CUDA support with `{_INSTALL['gpu']}`, or pass --device=cpu."
        )
    return devices


def describe(devices: Sequence[Any]) -> str:
    platform = devices[0].platform
    kind = f"{cores()} core{'s' * (cores() > 1)}" if platform == "cpu" else devices[0].device_kind
    return f"{platform.upper()} ({kind})" + f", {len(devices)} devices" * (len(devices) > 1)


def compiler_options(platform: str, deterministic: bool, seeds: int = 1) -> dict[str, Any]:
    """XLA's flags for the learning programs, less any that `XLA_FLAGS` sets or XLA lacks.

    Unlike `XLA_FLAGS` they apply to these programs alone, and work after JAX has started.
    """
    options = {k: value for k, value in _TUNED.get(platform, {}).items() if _is_known(k, value)}
    if platform == "cpu" and seeds >= cores():  # No core is free to take a share of a loop.
        options["xla_disable_hlo_passes"] = "cpu-parallel-task-assigner"
    if deterministic and platform == "gpu":
        options["xla_gpu_deterministic_ops"] = True
    if platform == "gpu" and jax.process_count() > 1:
        options["xla_gpu_shard_autotuning"] = False  # Or it waits for hosts with other programs.
    users = {flag.lstrip("-").split("=")[0] for flag in os.environ.get("XLA_FLAGS", "").split()}
    return {name: value for name, value in options.items() if name not in users}


def keep_compiled_programs() -> None:
    """Turns JAX's persistent compilation cache on, unless the user has chosen a place for it."""
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "coco-jax"
        compilation_cache.set_cache_dir(str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
        compilation_cache.reset_cache()  # JAX looks for a cache once, at its first compilation.


@functools.cache
def _is_known(option: str, value: Any) -> bool:
    try:
        jax.jit(lambda x: x).lower(np.float32(0)).compile({option: value})
    except jax.errors.JaxRuntimeError:
        return False
    return True


def _has_nvidia_gpu() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return False
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False)
    return listing.stdout.startswith("GPU")
